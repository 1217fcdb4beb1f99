import { createRequire } from "node:module";
import type * as Yaml from "yaml";
import { isObject, quote, suggest } from "#core";
import { longNumberText } from "#io";
import { MAX_ALIASED_TEXT, MAX_ALIASED_VALUES, MAX_DEPTH, TOO_DEEP } from "./limits.ts";
import type { Document, Position, Problems } from "./problems.ts";
import { offsetOf, type Span, spanAt } from "./spans.ts";

const library = () => createRequire(import.meta.url)("yaml") as typeof Yaml;

const UNQUOTED = "A value with {{ }} needs quotes here, or YAML reads it as a mapping.";
const QUOTE_IT = 'Put the whole value in quotes, as in "{{ x }}".';
const HARD_SPACE = ["This is a non-breaking space.", "Type an ordinary one."] as const;
const MOST_SYNTAX_ERRORS = 1000;
/** Searching a line for the cause of a slip takes quadratic time, so only this much on each side is searched. */
const LONGEST_EXPLAINED = 500;

type Report = (offset: number, message: string, suggestion?: string) => void;

/** Ends the reading of a file that is past a limit. */
class PastLimit extends Error {
  constructor(
    readonly offset: number,
    message: string,
  ) {
    super(message);
  }
}

interface Read {
  value: unknown;
  span: Span;
  /** Its size with all aliases written out. */
  values: number;
  characters: number;
  depth: number;
}

/** What YAML takes for a whole number stays text if a number would lose part of it: `01234`, `+4712345678`, a long id. */
function valueOf({ value, source }: Yaml.Scalar.Parsed): unknown {
  if (typeof value !== "number") return value === null || ["string", "boolean"].includes(typeof value) ? value : source;
  if (/^(?:\+|-?0)\d+$/.test(source)) return source;
  if (/^0[xo]/.test(source)) return Number.isSafeInteger(value) ? value : source;
  return (/\d/.test(source) ? longNumberText(source) : undefined) ?? value;
}

/** Makes plain data of nodes. The library's own way has no positions, and takes quadratic time over keys and aliases. */
class Reader {
  readonly #yaml = library();
  readonly #anchors = new Map<string, Read | "open">();
  readonly #aliased = { values: 0, characters: 0 };

  constructor(
    private readonly source: string,
    private readonly report: Report,
  ) {}

  document(contents: Yaml.ParsedNode | null): Read {
    this.#anchors.clear();
    return this.#read(contents, 0);
  }

  #read(node: Yaml.ParsedNode | null, near: number): Read {
    const [start, end] = node?.range ?? [near, near];
    const read: Read = { value: null, span: { start, end }, values: 1, characters: 0, depth: 0 };
    if (!node) return read;
    if (this.#yaml.isAlias(node)) return this.#alias(node.source, read);
    if (node.anchor) this.#anchors.set(node.anchor, "open");
    read.span.holdsAnchor = node.anchor !== undefined;

    if (this.#yaml.isScalar(node)) {
      read.value = valueOf(node);
      if (node.type === "PLAIN") this.#refuseHardSpace(node.source, start);
      if (typeof read.value === "number" || typeof read.value === "boolean") read.span.spelling = node.source;
      if (typeof read.value === "string") [read.span.text, read.characters] = [read.value, read.value.length];
    } else if (this.#yaml.isSeq(node)) {
      read.value = node.items.map((item, index) => this.#adopt(read, String(index), this.#read(item, start)));
    } else if (node.flow && this.source.startsWith("{{", start)) {
      this.report(start, UNQUOTED, QUOTE_IT);
      read.value = this.source.slice(start, end);
    } else {
      read.value = this.#mapping(node, read);
    }
    if (node.anchor) this.#anchors.set(node.anchor, read);
    return read;
  }

  /** To YAML a non-breaking space is a letter, so one that was meant as a blank silently joins a key or a value. */
  #refuseHardSpace(text: string, start: number): void {
    if (!text.includes("\u00A0")) return;
    const beginsLine = /(?:^|[\n{,]) *(?:- +)?$/.test(this.source.slice(Math.max(0, start - LONGEST_EXPLAINED), start));
    if (/^\S*\u00A0+$|^\u00A0/.test(text) || (beginsLine && /^(?:-|[\w.-]+:)\u00A0/.test(text)))
      this.report(this.source.indexOf("\u00A0", start), ...HARD_SPACE);
  }

  #adopt(parent: Read, name: string | undefined, child: Read, key?: number): unknown {
    if (name !== undefined) (parent.span.children ??= new Map()).set(name, { ...child.span, key });
    parent.span.holdsAnchor ||= child.span.holdsAnchor;
    parent.values += child.values;
    parent.characters += child.characters;
    parent.depth = Math.max(parent.depth, child.depth + 1);
    if (parent.depth > MAX_DEPTH) throw new PastLimit(parent.span.start, TOO_DEEP);
    return child.value;
  }

  #alias(name: string, nothing: Read): Read {
    const { start } = nothing.span;
    const target = this.#anchors.get(name);
    if (target === "open") throw new PastLimit(start, `The alias *${name} stands inside its own anchor.`);
    if (!target) {
      const hint = suggest(name, this.#anchors.keys()) ?? "If this is text, put it in quotes.";
      this.report(start, `There is no anchor &${name} before this alias.`, hint);
      return { ...nothing, value: `*${name}` };
    }
    this.#aliased.values += target.values;
    this.#aliased.characters += target.characters;
    if (this.#aliased.values > MAX_ALIASED_VALUES || this.#aliased.characters > MAX_ALIASED_TEXT)
      throw new PastLimit(start, "The aliases expand to too much data.");
    const value = isObject(target.value) ? structuredClone(target.value) : target.value;
    return { ...target, value, span: { ...target.span, holdsAnchor: false } };
  }

  #mapping(node: Yaml.YAMLMap.Parsed, read: Read): Record<string, unknown> {
    const fields = new Map<string, unknown>();
    const own = new Set<string>();
    for (const pair of node.items) {
      const key = this.#read(pair.key, read.span.start);
      const child = this.#read(pair.value, key.span.end);
      const name = typeof key.value === "number" ? (key.span.spelling ?? "") : String(key.value);
      if (isObject(key.value)) {
        this.report(key.span.start, "A key must be text.", "Put it in quotes.");
      } else if (node.flow && pair.value === null && !name.includes("\u00A0")) {
        const suggestion = "Put text that holds a comma in quotes, and a space after each colon.";
        this.report(key.span.start, `${quote(name)} is read as a key, and has no value.`, suggestion);
      } else if (name === "<<" && this.source[key.span.start] === "<") {
        this.#merge(read, fields, child, key.span.start);
      } else if (own.has(name)) {
        this.report(key.span.start, `The key ${quote(name)} is given twice.`, "Remove one of them.");
      } else {
        own.add(name);
        fields.set(name, this.#adopt(read, name, child, key.span.start));
      }
    }
    return Object.fromEntries(fields);
  }

  #merge(read: Read, fields: Map<string, unknown>, merged: Read, at: number): void {
    this.#adopt(read, undefined, merged);
    const isList = Array.isArray(merged.value);
    for (const [index, mapping] of [merged.value].flat().entries()) {
      if (!isObject(mapping) || Array.isArray(mapping))
        return this.report(at, "Only mappings can be merged.", "Write <<: *anchor.");
      const from = isList ? merged.span.children?.get(String(index)) : merged.span;
      for (const [name, value] of Object.entries(mapping)) {
        if (fields.has(name)) continue;
        fields.set(name, value);
        (read.span.children ??= new Map()).set(name, from?.children?.get(name) ?? merged.span);
      }
    }
  }
}

function* tokensOf(source: string, lines: Yaml.LineCounter): Generator<Yaml.CST.Token> {
  const { Lexer, Parser } = library();
  const parser = new Parser(lines.addNewLine);
  let errors = 0;
  lines.addNewLine(0);
  for (const lexeme of new Lexer().lex(source)) {
    for (const token of parser.next(lexeme)) {
      yield token;
      if (token.type === "error" && ++errors > MOST_SYNTAX_ERRORS) return;
    }
    if (parser.stack.length > MAX_DEPTH + 2) throw new PastLimit(parser.offset, TOO_DEEP);
  }
  yield* parser.end();
}

const HINTS: Partial<Record<Yaml.ErrorCode, string>> = {
  BAD_DQ_ESCAPE: "Double the backslash, or use single quotes.",
  BAD_INDENT: "Check the indentation, and that each bracket is closed.",
  BLOCK_AS_IMPLICIT_KEY: 'Check the indentation, and put text that holds ": " in quotes.',
  MISSING_CHAR: "Check the quotes, commas and indentation here.",
};

/** What comes along when a file is copied from a page or from code. */
const FOREIGN: [pattern: RegExp, message: string, suggestion: string][] = [
  [/^```/, "This is a Markdown fence.", "Remove it, and the one that matches it."],
  [/(?<=^\s*)\/[/*]/, "YAML has no such comment.", "Remove it, or begin it with #."],
  [/(?<=^\s*|^[^"']*[:-]|"[:,] *)\u00A0/, ...HARD_SPACE],
];

/** Says what the writer did, where the parser would say what it expected. */
function explain(source: string, { code, message, pos: [offset] }: Yaml.YAMLError): Parameters<Report> {
  const from = Math.max(0, offset - LONGEST_EXPLAINED);
  const start = from + source.slice(from, offset).lastIndexOf("\n") + 1;
  const isCutOff = start === from && from > 0;
  const [line = ""] = isCutOff ? [] : source.slice(start, offset + LONGEST_EXPLAINED).split("\n", 1);
  const tab = /^ *\t/.exec(line);
  if (code === "TAB_AS_INDENT" || (tab && !/^\s*[[{]/.test(source)))
    return [tab ? start + tab[0].length - 1 : offset, "A tab cannot indent YAML.", "Use spaces."];
  const foreign = FOREIGN.find(([pattern]) => pattern.test(line));
  if (foreign) return [start + line.search(foreign[0]), foreign[1], foreign[2]];
  const braces = line.replace(/"(\\.|[^"\\])*"|'[^']*'/g, (quoted) => " ".repeat(quoted.length)).indexOf("{{");
  if (braces >= 0) return [start + braces, UNQUOTED, QUOTE_IT];
  return [offset, `${message.replace(/\.$/, "")}.`, HINTS[code] ?? "Check the syntax here."];
}

/** The documents of a YAML text that could be read. */
export function parseYaml(text: string, file: string, problems: Problems): Document[] {
  const { Composer, LineCounter } = library();
  // Blanks that an editor left on an empty line would be taken for indentation: a tab, or spaces before a block's text.
  const source = text.replace(/^ ?\t[ \t]*$/gm, "").replace(/(?<=[:-] [|>][+-]?\n) +$/gm, "");
  const lines = new LineCounter();
  const positionOf = (offset: number): Position => {
    const { line, col } = lines.linePos(offset);
    return { file, line, column: col };
  };
  const report: Report = (offset, message, suggestion) => problems.errorAt(positionOf(offset), message, suggestion);
  const reader = new Reader(source, report);
  const documents: Document[] = [];
  try {
    const composer = new Composer({ uniqueKeys: false, schema: "core", resolveKnownTags: false, merge: false });
    for (const { errors, contents } of composer.compose(tokensOf(source, lines))) {
      // Once a slip has ended the document early, the parser calls all the rest unexpected.
      const realErrors = errors.filter(({ message }, index) => index === 0 || !message.includes("in YAML stream"));
      const faults = realErrors.slice(0, MOST_SYNTAX_ERRORS).map((error) => explain(source, error));
      // What follows a slip on its line, or a tab anywhere, is the parser's confusion.
      const tabs = faults.filter(([offset]) => source[offset] === "\t");
      const causes = faults.filter(([, message]) => FOREIGN.some(([, foreign]) => foreign === message));
      const byLine = new Map(
        (causes[0] ? causes : tabs[0] ? tabs : faults).reverse().map((each) => [positionOf(each[0]).line, each]),
      );
      for (const fault of byLine.values()) report(...fault);
      if (errors.length > 0) continue;
      const { value, span } = reader.document(contents);
      if (value === null) continue;
      documents.push({
        file,
        value,
        locate: (path, where) => positionOf(offsetOf(source, span, path, where)),
        spelling: (path) => spanAt(span, path)?.spelling,
        holdsAnchor: (path) => spanAt(span, path)?.holdsAnchor ?? false,
      });
    }
  } catch (error) {
    if (!(error instanceof PastLimit)) throw error;
    report(error.offset, error.message, "Write it out more simply.");
  }
  return documents;
}
