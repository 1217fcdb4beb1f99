import { isPlain, messageOf, quote, suggest } from "#core";
import type { Path } from "#formats/common";
import { analyse, FUNCTIONS, type Mention } from "./analyse.ts";
import { jsonata } from "./jsonata.ts";
import { ExpressionError, placeholderAt, type Token, tokensOf, translated, withPayloads } from "./tokens.ts";

export interface Expression {
  /** Plain JSONata. */
  code: string;
  /** As its author wrote it. */
  written: string;
  /** It ends in `$encodeUrl` or `$encodeUrlComponent`, so its value is not encoded again. */
  encodes?: true;
}

/** A value with its placeholders parsed. It is plain data, so that a thread can fill it. */
export type Pattern =
  | { kind: "literal"; value: unknown }
  /** A missing value is left out, unless it is `required`. */
  | { kind: "value" | "condition"; expression: Expression; required?: true | "filter" }
  /**
   * One expression stands between each two texts. `words` keeps them apart, for a command.
   * `place` says that the text is a URL, may hold some, is a file's path, or is JSON.
   */
  | { kind: "text" | "words"; texts: string[]; expressions: Expression[]; place?: "url" | "urls" | "path" | "json" }
  | { kind: "list"; items: Pattern[] }
  | { kind: "mapping"; fields: [string, Pattern][] };

export interface Template {
  pattern: Pattern;
  /** `input`, `memory` and the ids of the nodes that it needs. */
  reads: string[];
  /** For those of `reads` that it does not look at as a whole, the fields that it names. */
  fields?: ReadonlyMap<string, readonly string[]>;
  volatile: boolean;
  simple: boolean;
}

/** What an expression may refer to where it stands, and where its faults go. */
export interface TemplateScope {
  /** Those of all the nodes and sub-flows. */
  ids: ReadonlySet<string>;
  /** Whether that node may have run by then. */
  isEarlier(id: string): boolean;
  /** Whether that node's output is a payload with nothing around it, as those of files and commands are. */
  isPayload(id: string): boolean;
  error(path: Path, error: ExpressionError): void;
  warn(path: Path, error: ExpressionError): void;
}

export const GLOBALS = ["input", "memory"];

/** Stands in `reads` for the run's params, which a node with the id `params` hides. */
export const PARAMS = "(params)";

export const NOTHING: Template = { pattern: { kind: "literal", value: {} }, reads: [], volatile: false, simple: true };

const LONGEST_SHOWN = 80;

/** Parses the placeholders of values that are filled together. */
export class TemplateParser {
  /** Each with its fields that are named, or with nothing if it is read whole. */
  readonly #reads = new Map<string, string[] | undefined>();
  #readsAll = false;
  #volatile = false;
  #simple = true;

  constructor(private readonly around: TemplateScope) {}

  finish(pattern: Pattern): Template {
    const reads = [...this.#reads];
    const fields = new Map(reads.flatMap(([name, named]) => (named && !this.#readsAll ? [[name, named]] : [])));
    return { pattern, reads: reads.map(([name]) => name), fields, volatile: this.#volatile, simple: this.#simple };
  }

  #read(name: string, field?: string): void {
    const named = this.#reads.has(name) ? this.#reads.get(name) : [];
    this.#reads.set(name, named && field !== undefined ? [...named, field] : undefined);
  }

  value(value: unknown, path: Path): Pattern {
    if (typeof value === "string") return this.text(value, path, "text");
    if (Array.isArray(value))
      return { kind: "list", items: value.map((item, index) => this.value(item, [...path, index])) };
    if (!isPlain(value)) return { kind: "literal", value };
    const fields = Object.entries(value).map(([key, field]): [string, Pattern] => [
      key,
      this.value(field, [...path, key]),
    ]);
    return { kind: "mapping", fields };
  }

  text(text: string, path: Path, kind: "text" | "words"): Pattern {
    const texts: string[] = [];
    const expressions: Expression[] = [];
    let at = 0;
    this.#reporting(path, () => {
      for (let start = text.indexOf("{{"); start >= 0; start = text.indexOf("{{", at)) {
        const { tokens, end } = placeholderAt(text, start, this.around.ids);
        texts.push(text.slice(at, start));
        at = end;
        this.#reporting(path, () => {
          refuseOrAsDefault(tokens);
          expressions.push(this.#expression(tokens, text.slice(start, end), path));
        });
      }
    });
    texts.push(text.slice(at));
    const [expression] = expressions;
    if (!expression) return { kind: "literal", value: text };
    const standsAlone = kind === "text" && texts.length === 2 && texts.every((each) => each === "");
    return standsAlone ? { kind: "value", expression } : { kind, texts, expressions };
  }

  /** A condition is one expression, in which a placeholder is a value in brackets. */
  condition(text: string, path: Path): Pattern {
    let pattern: Pattern = { kind: "literal", value: false };
    this.#reporting(path, () => {
      pattern = { kind: "condition", expression: this.#expression(this.#conditionTokens(text), text.trim(), path) };
    });
    return pattern;
  }

  #conditionTokens(text: string): Token[] {
    const pieces: Token[][] = [];
    const mark = (written: string, offset: number): Token[] => [{ kind: "operator", text: written, offset }];
    const placeholder = (start: number) => {
      const { tokens, end } = placeholderAt(text, start, this.around.ids);
      pieces.push(mark("(", start), tokens, mark(")", end - 2));
      return end;
    };
    // '{{ a }}!' is text with a value in it, so it becomes ('' & (a) & '!').
    const quoted = (offset: number) => {
      const delimiter = text.charAt(offset);
      const next = new RegExp(`\\\\[^]|\\{\\{|${delimiter}`, "g");
      let at = (next.lastIndex = offset + 1);
      pieces.push(mark("(", offset));
      for (let found = next.exec(text); found; found = next.exec(text)) {
        if (found[0].startsWith("\\")) continue;
        pieces.push([{ kind: "quoted", text: delimiter + text.slice(at, found.index) + delimiter, offset: at }]);
        if (found[0] === delimiter) break;
        pieces.push(mark("&", found.index));
        at = next.lastIndex = placeholder(found.index);
        pieces.push(mark("&", at));
      }
      pieces.push(mark(")", offset));
      return next.lastIndex || text.length;
    };

    for (let from: number | undefined = 0; from !== undefined;) {
      const tokens = tokensOf(text, from, this.around.ids);
      from = undefined;
      for (const token of tokens) {
        if (text.startsWith("{{", token.offset)) from = placeholder(token.offset);
        else if (/^["'][^]*\{\{/.test(token.text)) from = quoted(token.offset);
        else pieces.push([token]);
        if (from !== undefined) break;
      }
    }
    return pieces.flat();
  }

  #reporting(path: Path, parse: () => void): void {
    try {
      parse();
    } catch (error) {
      if (!(error instanceof ExpressionError)) throw error;
      this.around.error(path, error);
    }
  }

  #expression(written: Token[], shown: string, path: Path): Expression {
    const start = written[0]?.offset ?? 0;
    const tokens = translated(withPayloads(written, (id) => this.around.isPayload(id)));
    const code = tokens.map(({ text }) => text).join("");
    const offsetOf = (position: number) => {
      let end = 0;
      return tokens.find(({ text }) => (end += text.length) >= position)?.offset ?? start;
    };

    let analysis;
    try {
      analysis = analyse(jsonata(code).ast());
    } catch (error) {
      const { position = 0 } = error as { position?: number };
      const reason = error instanceof RangeError ? "it is nested too deeply" : messageOf(error);
      const hint = "It must be JSONata; write {{ '{{' }} for the braces themselves.";
      throw new ExpressionError(`This expression does not parse: ${reason}.`, offsetOf(position), hint);
    }

    const { around } = this;
    const fault = ({ position }: Mention, message: string, suggestion?: string) =>
      new ExpressionError(message, offsetOf(position), suggestion);
    const earlier = () => [...GLOBALS, ...[...around.ids].filter((id) => around.isEarlier(id))];
    for (const read of analysis.reads) {
      const { name, field } = read;
      if (GLOBALS.includes(name) || (around.ids.has(name) && around.isEarlier(name))) this.#read(name, field);
      else if (name === "params" && !around.ids.has(name)) this.#read(PARAMS, field);
      else if (around.ids.has(name))
        around.error(path, fault(read, `${quote(name)} has not run by then.`, "Add an edge so that it comes first."));
      else around.error(path, fault(read, `Unknown reference ${quote(name)}.`, hintFor(name, shown, earlier())));
    }
    for (const each of analysis.unbound) {
      const hint = each.name === "eval" ? "Data can never be run as an expression." : suggest(each.name, FUNCTIONS);
      around.error(path, fault(each, `Unknown function or variable $${each.name}.`, hint));
    }
    for (const each of analysis.relative.filter(({ name }) => GLOBALS.includes(name))) {
      const message = `Here ${quote(each.name)} is a field of the current item.`;
      around.warn(path, fault(each, message, `Write $$.${each.name} for the flow's own.`));
    }
    if (analysis.readsAll) for (const name of earlier()) this.#read(name);
    this.#readsAll ||= analysis.readsAll;
    this.#volatile ||= analysis.volatile;
    this.#simple &&= analysis.simple;
    return {
      code,
      written: shown.length > LONGEST_SHOWN ? `${shown.slice(0, LONGEST_SHOWN).toWellFormed()}...` : shown,
      ...(analysis.encodes && { encodes: true }),
    };
  }
}

function hintFor(name: string, written: string, known: string[]): string | undefined {
  const dashed = written.match(/\.[\w-]+/g)?.find((key) => key.split("-").includes(name, 1));
  if (dashed) return `Put a key with a dash in backticks: .\`${dashed.slice(1)}\`.`;
  const hint = suggest(name, known);
  return hint?.startsWith("Use") ? `${hint} Text needs quotes: '${name}'.` : hint;
}

/** `{{ name || 'nobody' }}` would give `true`, which nobody means. */
function refuseOrAsDefault(tokens: Token[]): void {
  const [or, last] = tokens.filter(({ kind }) => kind !== "blank").slice(-2);
  if (or?.text === "||" && /^["'\d]/.test(last?.text ?? ""))
    throw new ExpressionError("|| gives only true or false.", or.offset, "For a default, write ?? in its place.");
}
