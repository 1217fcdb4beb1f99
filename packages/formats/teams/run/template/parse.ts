import { type Expression, ExpressionParser, MAX_DEPTH, type Pipeline } from "./expressions.ts";
import { type Action, scan, TemplateError } from "./tokens.ts";

export interface Branch {
  kind: "if" | "with" | "range";
  pipeline: Pipeline;
  body: TemplatePart[];
  otherwise: TemplatePart[];
}

export type TemplatePart =
  | string
  | Branch
  | { kind: "action"; pipeline: Pipeline }
  | { kind: "break" | "continue" }
  | { kind: "template"; name: string; value: Expression | undefined; at: number };

/** A parsed Go `text/template`. */
export interface Template {
  source: string;
  parts: TemplatePart[];
  /** What `define` and `block` name. */
  named: Map<string, TemplatePart[]>;
}

/** Where a list of nodes stops, with the rest of that action. */
type Stop = { word: "end" | "else"; rest: ExpressionParser; at: number } | undefined;

interface Place {
  scope: string[];
  depth: number;
  inRange: boolean;
}

class Parser {
  readonly #pieces: (string | Action)[];
  readonly #named = new Map<string, TemplatePart[]>();
  readonly #uses: { name: string; at: number }[] = [];
  #next = 0;

  constructor(private readonly source: string) {
    this.#pieces = scan(source);
  }

  parse(): Template {
    const { parts, stop } = this.#list({ scope: ["$"], depth: 0, inRange: false });
    if (stop) this.#fail(`this {{ ${stop.word} }} closes nothing`, stop.at);
    const unknown = this.#uses.find(({ name }) => !this.#named.has(name));
    if (unknown) this.#fail(`no template "${unknown.name}" is defined`, unknown.at);
    return { source: this.source, parts, named: this.#named };
  }

  #fail(reason: string, at: number): never {
    throw new TemplateError(reason, this.source, at);
  }

  #list(place: Place): { parts: TemplatePart[]; stop: Stop } {
    const parts: TemplatePart[] = [];
    for (let piece = this.#pieces[this.#next++]; piece !== undefined; piece = this.#pieces[this.#next++]) {
      if (typeof piece === "string") {
        parts.push(piece);
        continue;
      }
      const rest = new ExpressionParser(this.source, piece, place.scope);
      const word = rest.take("end", "else");
      if (word) return { parts, stop: { word, rest, at: piece.at } };
      parts.push(this.#part(rest, piece.at, place));
    }
    return { parts, stop: undefined };
  }

  #part(action: ExpressionParser, at: number, place: Place): TemplatePart {
    if (place.depth >= MAX_DEPTH) this.#fail(`this nests more than ${MAX_DEPTH} deep`, at);
    const word = action.take("if", "with", "range", "break", "continue", "define", "block", "template");
    switch (word) {
      case undefined:
        return { kind: "action", pipeline: action.pipeline() };
      case "break":
      case "continue":
        action.finish();
        return place.inRange ? { kind: word } : this.#fail(`{{ ${word} }} must stand in a range`, at);
      case "define":
      case "block":
      case "template": {
        const name = action.name();
        if (word === "define") action.finish();
        const value = action.done ? undefined : action.pipeline(0).value;
        if (word === "template") this.#uses.push({ name, at });
        else this.#named.set(name, this.#closed(word, at, { scope: ["$"], depth: place.depth + 1, inRange: false }));
        return word === "define" ? "" : { kind: "template", name, value, at };
      }
      default:
        return this.#branch(word, action, at, place);
    }
  }

  #branch(kind: Branch["kind"], action: ExpressionParser, at: number, place: Place): Branch {
    const known = place.scope.length;
    const inner = { ...place, depth: place.depth + 1 };
    const pipeline = action.pipeline(kind === "range" ? 2 : 1);
    const { parts: body, stop } = this.#list({ ...inner, inRange: place.inRange || kind === "range" });
    if (!stop) this.#fail(`this {{ ${kind} }} has no {{ end }}`, at);

    let otherwise: TemplatePart[] = [];
    const chained = stop.word === "else" && stop.rest.take("if", "with");
    if (chained) otherwise = [this.#branch(chained, stop.rest, stop.at, inner)];
    else stop.rest.finish();
    if (stop.word === "else" && !chained) otherwise = this.#closed(kind, at, inner);
    place.scope.length = known;
    return { kind, pipeline, body, otherwise };
  }

  #closed(opener: string, at: number, place: Place): TemplatePart[] {
    const { parts, stop } = this.#list(place);
    if (!stop) this.#fail(`this {{ ${opener} }} has no {{ end }}`, at);
    if (stop.word === "else") this.#fail("this {{ else }} is one too many", stop.at);
    stop.rest.finish();
    return parts;
  }
}

/** Throws a `TemplateError`. */
export const parseTemplate = (source: string): Template => new Parser(source).parse();
