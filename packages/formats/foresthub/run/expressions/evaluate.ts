import { cast, type DataType, toBool, toFloat, toInt, toText, type Value } from "../../api/values.ts";
import { type BinaryOperator, parse } from "./parse.ts";

export const PLACEHOLDER = "${}";

const CAST_NAMES = { "int(": "int", "float(": "float", "bool(": "bool", "str(": "string" } as const;
const CASTS = Object.entries(CAST_NAMES);

export interface Template {
  /** The text around the placeholders, without their casts. */
  texts: string[];
  /** For each placeholder, the casts that wrap it, innermost first. */
  casts: DataType[][];
}

export function splitTemplate(expression: string): Template {
  const texts = expression.split(PLACEHOLDER);
  const casts = texts.slice(1).map((after, index) => {
    const before = texts[index] ?? "";
    const types: DataType[] = [];
    let end = before.length;
    while (after[types.length] === ")") {
      const found = CASTS.find(
        ([name]) => before.endsWith(name, end) && !/\w/.test(before[end - name.length - 1] ?? ""),
      );
      if (!found) break;
      end -= found[0].length;
      types.push(found[1]);
    }
    [texts[index], texts[index + 1]] = [before.slice(0, end), after.slice(types.length)];
    return types;
  });
  return { texts, casts };
}

export const fill = (texts: readonly string[], parts: readonly string[]): string =>
  texts.reduce((filled, text, index) => filled + (parts[index - 1] ?? "") + text);

const SHORT_ESCAPES = new Map(
  Array.from('\x07\b\f\n\r\t\v"\\', (character, index) => [character, 'abfnrtv"\\'[index]]),
);

function escape(character: string): string {
  const code = character.codePointAt(0) ?? 0;
  const [letter, width] = code < 0x80 ? ["x", 2] : code < 0x10000 ? ["u", 4] : ["U", 8];
  return `\\${SHORT_ESCAPES.get(character) ?? letter + code.toString(16).padStart(width, "0")}`;
}

/** The parser undoes only some of these escapes. The format is defined that way. */
const literalOf = (value: Value) =>
  typeof value === "string" ? `"${value.replace(/["\\]|[^\p{L}\p{M}\p{N}\p{P}\p{S} ]/gu, escape)}"` : toText(value);

const wrap = (int: bigint) => BigInt.asIntN(64, int);

/** Two numbers that are in the same order as the values. */
function comparable(left: Value, right: Value): [number, number] {
  if (typeof left !== "string" && typeof right !== "string") return [toFloat(left), toFloat(right)];
  return [Buffer.compare(Buffer.from(toText(left)), Buffer.from(toText(right))), 0];
}

type Operation = (left: Value, right: Value) => Value;

const comparison =
  (holds: (a: number, b: number) => boolean): Operation =>
  (left, right) =>
    holds(...comparable(left, right));

const arithmetic =
  (onFloats: (a: number, b: number) => number, onInts: (a: bigint, b: bigint) => bigint): Operation =>
  (left, right) =>
    typeof left === "number" || typeof right === "number"
      ? onFloats(toFloat(left), toFloat(right))
      : wrap(onInts(toInt(left), toInt(right)));

function divisor<N extends number | bigint>(value: N): N {
  if (Number(value) === 0) throw new RangeError("It divides by zero.");
  return value;
}

// prettier-ignore
const OPERATIONS: Record<BinaryOperator, Operation> = {
  "||": (a, b) => toBool(a) || toBool(b),
  "&&": (a, b) => toBool(a) && toBool(b),
  "==": comparison((a, b) => a === b),
  "!=": comparison((a, b) => a !== b),
  "<": comparison((a, b) => a < b),
  "<=": comparison((a, b) => a <= b),
  ">": comparison((a, b) => a > b),
  ">=": comparison((a, b) => a >= b),
  "+": arithmetic((a, b) => a + b, (a, b) => a + b),
  "-": arithmetic((a, b) => a - b, (a, b) => a - b),
  "*": arithmetic((a, b) => a * b, (a, b) => a * b),
  "/": arithmetic((a, b) => a / divisor(b), (a, b) => a / divisor(b)),
  "%": (a, b) => toInt(a) % divisor(toInt(b)),
};

function calculate(text: string): Value {
  const stack: Value[] = [];
  const pop = () => stack.pop() as Value;
  for (const instruction of parse(text).program) {
    if ("push" in instruction) {
      stack.push(instruction.push);
      continue;
    }
    const last = pop();
    if ("binary" in instruction) stack.push(OPERATIONS[instruction.binary](pop(), last));
    else if (instruction.prefix === "!") stack.push(!toBool(last));
    else stack.push(typeof last === "number" ? -last : wrap(-toInt(last)));
  }
  return pop();
}

export interface Evaluation {
  expression: string;
  /** One for each `${}`. */
  values: readonly Value[];
  dataType: DataType;
}

export function countProblem(placeholders: number, references: number): string | undefined {
  if (placeholders === references) return undefined;
  return `Its placeholders (${placeholders}) and its references (${references}) differ in number.`;
}

/** Values are pasted into the text before it is parsed, so a whole float becomes an int. */
export function evaluate({ expression, values, dataType }: Evaluation): Value {
  const { texts, casts } = splitTemplate(expression);
  const problem = countProblem(casts.length, values.length);
  if (problem) throw new SyntaxError(problem);
  if (values.some((value) => typeof value === "object")) throw new TypeError("An image cannot be part of it.");

  const operands = values.map((value, index) => (casts[index] ?? []).reduce(cast, value));
  if (dataType === "string") return fill(texts, operands.map(toText));
  const [only] = operands;
  if (only !== undefined && texts.length === 2 && texts.join("") === "") return cast(only, dataType);
  return cast(calculate(fill(texts, operands.map(literalOf))), dataType);
}
