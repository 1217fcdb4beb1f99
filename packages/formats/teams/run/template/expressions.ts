import { FUNCTIONS } from "./functions.ts";
import { type Action, literalOf, TemplateError, type Token } from "./tokens.ts";

export type Expression = { at: number } & (
  | { kind: "literal"; value: unknown }
  /** The dot is the variable named `.`. */
  | { kind: "variable"; name: string }
  | { kind: "fields"; of: Expression; names: string[] }
  | { kind: "call"; name: string; args: Expression[] }
);

/** An expression, and the variables that get its value. */
export interface Pipeline {
  value: Expression;
  variables: string[];
  /** `:=` rather than `=`. */
  declares: boolean;
}

export const MAX_DEPTH = 100;
const CONSTANTS = new Map([
  ["true", true],
  ["false", false],
  ["nil", null],
]);

/** Parses the tokens of one action. A pipe becomes a call with the piped value as its last argument. */
export class ExpressionParser {
  #next = 0;
  #depth = 0;

  /** `scope` lists the variables in sight, and gets those that the action declares. */
  constructor(
    private readonly source: string,
    private readonly action: Action,
    private readonly scope: string[],
  ) {}

  get #token(): Token | undefined {
    return this.action.tokens[this.#next];
  }

  get done(): boolean {
    return !this.#token;
  }

  fail(reason: string, at = this.#token?.at ?? this.action.at): never {
    throw new TemplateError(reason, this.source, at);
  }

  /** Steps over the next token, if it is one of these. */
  take<Text extends string>(...texts: Text[]): Text | undefined {
    const found = texts.find((text) => text === this.#token?.text);
    if (found) this.#next++;
    return found;
  }

  finish(): void {
    if (this.#token) this.fail(`unexpected ${JSON.stringify(this.#token.text)}`);
  }

  /** The name after `define`, `template` or `block`. */
  name(): string {
    const token = this.#token;
    if (token?.kind !== "string") this.fail("a template's name must follow, in double quotes");
    this.#next++;
    return String(literalOf(token, (reason) => this.fail(reason, token.at)));
  }

  /** All that is left of the action. Only `range` may set two variables. */
  pipeline(maxVariables = 1): Pipeline {
    const rest = this.action.tokens.slice(this.#next);
    const sign = rest.findIndex(({ text }) => text === ":=" || text === "=");
    const targets = rest.slice(0, Math.max(sign, 0));
    const isList = targets.every(({ kind, text }, index) => (index % 2 ? text === "," : kind === "variable"));
    if (!isList) this.fail('only a variable can be set. To compare, write "eq A B"', rest[sign]?.at);
    const variables = targets.filter(({ kind }) => kind === "variable");
    if (variables.length > maxVariables) this.fail("too many variables are set here");
    const declares = rest[sign]?.text === ":=";
    if (!declares) for (const variable of variables) this.#variable(variable);
    if (sign > 0) this.#next += sign + 1;

    const value = this.#pipe();
    this.finish();
    if (declares) this.scope.push(...variables.map(({ text }) => text));
    return { value, variables: variables.map(({ text }) => text), declares };
  }

  #pipe(): Expression {
    const depth = this.#depth;
    let value: Expression | undefined;
    do {
      if (++this.#depth > MAX_DEPTH) this.fail(`this nests more than ${MAX_DEPTH} deep`);
      value = this.#command(value);
    } while (this.take("|"));
    this.#depth = depth;
    return value;
  }

  #command(piped: Expression | undefined): Expression {
    const operands: Expression[] = [];
    const namesFunction = this.#token?.kind === "word";
    while (this.#token && this.#token.text !== "|" && this.#token.text !== ")") operands.push(this.#operand());
    const [head, ...args] = operands;
    if (!head) this.fail("a value is missing");
    if (piped) args.push(piped);
    if (namesFunction && head.kind === "call") return this.#checked({ ...head, args });
    if (args.length > 0) this.fail("this is no function, so it takes no arguments", head.at);
    return head;
  }

  #checked(call: Expression & { kind: "call" }): Expression {
    const [least, most] = FUNCTIONS.get(call.name)?.takes ?? [0, 0];
    for (const arg of call.args) if (arg.kind === "call") this.#checked(arg);
    if (call.args.length >= least && call.args.length <= most) return call;
    const wanted = `${most > least ? "at least " : ""}${least} argument${least === 1 ? "" : "s"}`;
    return this.fail(
      `${call.name} takes ${call.args.length > most && most > least ? `at most ${most} arguments` : wanted}, not ${call.args.length}`,
      call.at,
    );
  }

  #operand(): Expression {
    const of = this.#term();
    const names: string[] = [];
    for (let token = this.#token; token?.kind === "field"; token = this.#token) {
      const before = this.action.tokens[this.#next - 1];
      const startsHere = of.at === token.at;
      if (!startsHere && before && before.at + before.text.length !== token.at) break;
      names.push(token.text.slice(1));
      this.#next++;
    }
    return names.length > 0 ? { kind: "fields", of, names, at: of.at } : of;
  }

  #term(): Expression {
    const token = this.#token ?? this.fail("a value is missing");
    const { kind, text, at } = token;
    if (kind === "field") return { kind: "variable", name: ".", at };
    this.#next++;
    if (text === ".") return { kind: "variable", name: ".", at };
    if (kind === "variable") return this.#variable(token);
    if (text === "(") {
      const inner = this.#pipe();
      return this.take(")") ? inner : this.fail('this "(" has no ")"', at);
    }
    if (kind === "mark") this.fail(`unexpected "${text}"`, at);
    if (kind !== "word") return { kind: "literal", value: literalOf(token, (reason) => this.fail(reason, at)), at };
    if (CONSTANTS.has(text)) return { kind: "literal", value: CONSTANTS.get(text), at };
    if (FUNCTIONS.has(text)) return { kind: "call", name: text, args: [], at };
    const isPath = this.#token?.kind === "field" && this.#token.at === at + text.length;
    return this.fail(`there is no function "${text}"${isPath ? `. A path starts with a dot: .${text}` : ""}`, at);
  }

  #variable({ text, at }: Token): Expression {
    if (!this.scope.includes(text)) this.fail(`the variable ${text} is not declared`, at);
    return { kind: "variable", name: text, at };
  }
}
