/** A template that does not parse, or cannot be rendered. */
export class TemplateError extends Error {
  override name = "TemplateError";
  /** Both count from 1, within the template. */
  readonly line: number;
  readonly column: number;

  constructor(
    readonly reason: string,
    source: string,
    readonly offset: number,
  ) {
    const lines = source.slice(0, offset).split("\n");
    const [line, column] = [lines.length, (lines.at(-1)?.length ?? 0) + 1];
    super(`${reason} (line ${line}, column ${column} of the template)`);
    [this.line, this.column] = [line, column];
  }
}

const WORD = String.raw`[\p{L}\p{N}_]`;

/** The first that matches wins. */
const PATTERNS = {
  string: /"(?:[^"\\\n]|\\.)*"|`[^`]*`/y,
  character: /'(?:[^'\\\n]|\\.)+'/y,
  number: /[+-]?(?:0[xob][\da-f_]+|(?:\d[\d_]*\.?[\d_]*|\.\d[\d_]*)(?:e[+-]?\d+)?)/iy,
  // Go allows no hyphen in a field, but roles are named with them.
  field: new RegExp(String.raw`\.${WORD}+(?:-${WORD}+)*`, "uy"),
  variable: new RegExp(String.raw`\$${WORD}*`, "uy"),
  word: new RegExp(`${WORD}+`, "uy"),
  mark: /:=|[=|(),.]/y,
};

export interface Token {
  kind: keyof typeof PATTERNS;
  text: string;
  at: number;
}

/** What stands between `{{` and `}}`. */
export interface Action {
  at: number;
  tokens: Token[];
}

const SPACE = /[ \t\r\n]*/y;
const OPENING = /\{\{(?:-[ \t\r\n])?/y;
const CLOSING = /[ \t\r\n]-\}\}|\}\}/y;
const COMMENT = /\/\*[^]*?\*\//y;

function matchAt(pattern: RegExp, source: string, at: number): string | undefined {
  pattern.lastIndex = at;
  return pattern.exec(source)?.[0];
}

function tokenAt(source: string, at: number): Token {
  for (const [kind, pattern] of Object.entries(PATTERNS)) {
    const text = matchAt(pattern, source, at);
    if (text) return { kind: kind as Token["kind"], text, at };
  }
  const found = String.fromCodePoint(source.codePointAt(at) ?? 0);
  throw new TemplateError(/["`']/.test(found) ? "this string is not closed" : `unexpected "${found}"`, source, at);
}

function readAction(source: string, at: number, from: number): Action & { end: number; trimsAfter: boolean } {
  const comment = matchAt(COMMENT, source, from + (matchAt(SPACE, source, from) ?? "").length);
  const tokens: Token[] = [];
  for (let next = comment ? source.indexOf(comment, from) + comment.length : from; next < source.length;) {
    const closing = matchAt(CLOSING, source, next);
    if (closing && tokens.length === 0 && !comment) throw new TemplateError("this action is empty", source, at);
    if (closing) return { at, tokens, end: next + closing.length, trimsAfter: closing !== "}}" };
    if (" \t\r\n".includes(source.charAt(next))) {
      next++;
      continue;
    }
    if (comment) throw new TemplateError("a comment must fill its action", source, next);
    if (!source.includes("}}", next)) break;
    const token = tokenAt(source, next);
    tokens.push(token);
    next += token.text.length;
  }
  throw new TemplateError('this "{{" has no "}}"', source, at);
}

/** Splits a template into text and actions, with trim markers applied and comments dropped. */
export function scan(source: string): (string | Action)[] {
  const pieces: (string | Action)[] = [];
  for (let from = 0, trimsStart = false; ;) {
    const at = source.indexOf("{{", from);
    const opening = at < 0 ? "" : (matchAt(OPENING, source, at) ?? "");
    let text = source.slice(from, at < 0 ? undefined : at);
    if (trimsStart) text = text.trimStart();
    if (opening.length > 2) text = text.trimEnd();
    if (text) pieces.push(text);
    if (at < 0) return pieces;

    const { tokens, end, trimsAfter } = readAction(source, at, at + opening.length);
    if (tokens.length > 0) pieces.push({ at, tokens });
    [from, trimsStart] = [end, trimsAfter];
  }
}

const ESCAPES: Record<string, string> = { a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };

function unquote(quoted: string, fail: (reason: string) => never): string {
  const inner = quoted.slice(1, -1);
  if (quoted.startsWith("`")) return inner.replaceAll("\r", "");
  return inner.replace(
    /\\(x[\da-fA-F]{2}|u[\da-fA-F]{4}|U00(?:0[\da-fA-F]|10)[\da-fA-F]{4}|[0-7]{3}|.)/g,
    (_, code: string) => {
      if (/^[0-7]{3}/.test(code)) return String.fromCodePoint(parseInt(code, 8));
      if (code.length > 1) return String.fromCodePoint(parseInt(code.slice(1), 16));
      return ESCAPES[code] ?? (`\\"'`.includes(code) ? code : fail(`there is no escape \\${code}`));
    },
  );
}

/** The value of a string, character or number token. */
export function literalOf({ kind, text }: Token, fail: (reason: string) => never): string | number {
  if (kind === "string") return unquote(text, fail);
  if (kind === "character") {
    const [first, ...others] = unquote(text, fail);
    return others.length === 0 ? (first?.codePointAt(0) ?? 0) : fail("write a string in double quotes");
  }
  const digits = text.replace(/^[+-]|_/g, "").replace(/^0(?=[0-7]+$)/, "0o");
  const value = Number(digits) * (text.startsWith("-") ? -1 : 1);
  return Number.isNaN(value) ? fail(`${text} is not a number`) : value;
}
