import { MAX_INT, MIN_INT, readDecimal, type Value } from "../../api/values.ts";

/** Loosest first. Within a level, a longer sign comes before its own beginning. */
const LEVELS = [["||"], ["&&"], ["==", "!="], ["<=", ">=", "<", ">"], ["+", "-"], ["*", "/", "%"]] as const;

export type BinaryOperator = (typeof LEVELS)[number][number];

export type Instruction = { push: Value } | { prefix: "!" | "-" } | { binary: BinaryOperator };

export interface Parsed {
  /** In postfix order, so that a long chain needs no recursion to evaluate. */
  program: Instruction[];
  /** What follows the complete expression. */
  ignored: string;
  /** Whether a closing bracket or quote was missing. */
  unclosed: boolean;
}

const MAX_NESTING = 256;
const NUMBER = /[+-]?\d+(\.\d*)?(f)?/y;
const BOOLEAN = /true|false/y;
const STRING_STOP = /["\\]/g;
const ESCAPES: Record<string, string | undefined> = { n: "\n", t: "\t" };

export const excerpt = (text: string): string => JSON.stringify(text.length > 40 ? `${text.slice(0, 40)}…` : text);

class Parser {
  readonly #program: Instruction[] = [];
  #at = 0;
  #depth = 0;
  #unclosed = false;

  constructor(private readonly text: string) {}

  parse(): Parsed {
    this.#level(0);
    return { program: this.#program, ignored: this.text.slice(this.#at), unclosed: this.#unclosed };
  }

  #skipBlanks(): void {
    while (this.text[this.#at] === " " || this.text[this.#at] === "\t") this.#at++;
  }

  #take<Sign extends string>(signs: readonly Sign[]): Sign | undefined {
    this.#skipBlanks();
    const sign = signs.find((each) => this.text.startsWith(each, this.#at));
    this.#at += sign?.length ?? 0;
    return sign;
  }

  #match(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = this.#at;
    const found = pattern.exec(this.text);
    if (found) this.#at = pattern.lastIndex;
    return found;
  }

  #level(index: number): void {
    const operators: readonly BinaryOperator[] | undefined = LEVELS[index];
    if (!operators) return this.#operand();
    this.#level(index + 1);
    for (let binary = this.#take(operators); binary; binary = this.#take(operators)) {
      this.#level(index + 1);
      this.#program.push({ binary });
    }
  }

  #operand(): void {
    this.#skipBlanks();
    const literal = this.#literal();
    if (literal !== undefined) return void this.#program.push({ push: literal });

    const opener = this.#take(["(", "!", "-"] as const);
    if (!opener) {
      const rest = this.text.slice(this.#at);
      throw new SyntaxError(`A value is missing ${rest === "" ? "at the end" : `before ${excerpt(rest)}`}.`);
    }
    if (++this.#depth > MAX_NESTING) throw new SyntaxError(`It is nested more than ${MAX_NESTING} deep.`);
    if (opener === "(") {
      this.#level(0);
      if (!this.#take([")"])) this.#unclosed = true;
    } else {
      this.#operand();
      this.#program.push({ prefix: opener });
    }
    this.#depth--;
  }

  #literal(): Value | undefined {
    if (this.#take(['"'])) return this.#string();
    const boolean = this.#match(BOOLEAN);
    if (boolean) return boolean[0] === "true";

    const [digits, point, suffix] = this.#match(NUMBER) ?? [];
    if (digits === undefined) return undefined;
    if (point ?? suffix) return Number.parseFloat(digits);
    const int = readDecimal(digits);
    if (int > MAX_INT || int < MIN_INT) throw new RangeError(`${excerpt(digits)} does not fit in a 64-bit int.`);
    return int;
  }

  #string(): string {
    const { text } = this;
    for (let value = ""; ;) {
      const from = this.#at;
      const stop = this.#match(STRING_STOP);
      value += text.slice(from, stop?.index);
      if (stop?.[0] === '"') return value;
      const escaped = stop && text[this.#at++];
      if (!escaped) {
        [this.#at, this.#unclosed] = [text.length, true];
        return value;
      }
      value += ESCAPES[escaped] ?? escaped;
    }
  }
}

/** As forgiving as the format: the only syntax error is an operand that is due and absent. */
export const parse = (text: string): Parsed => new Parser(text.trim()).parse();
