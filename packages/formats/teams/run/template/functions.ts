import { printf } from "./printf.ts";
import { bare, entryOf, isList, isMap, isTrue, kindOf, show } from "./values.ts";

export interface TemplateFunction {
  /** The least and the most arguments. */
  takes: [number, number];
  run(...args: unknown[]): unknown;
  /** Says of an argument that those after it need not be evaluated. */
  stopsAt?(arg: unknown): boolean;
}

function fail(reason: string): never {
  throw new Error(reason);
}

const isNil = (value: unknown) => value === undefined || value === null;

function cannotCompare(a: unknown, b: unknown): never {
  const kinds = [kindOf(a), kindOf(b)];
  const hint = kinds.includes("text") && kinds.includes("a number") ? ". Convert the text with int or float64" : "";
  return fail(`cannot compare ${kinds.join(" with ")}${hint}`);
}

function equal(left: unknown, right: unknown): boolean {
  const [a, b] = [bare(left), bare(right)];
  if (isNil(a) || isNil(b)) return isNil(a) && isNil(b);
  return typeof a === typeof b && typeof a !== "object" ? a === b : cannotCompare(a, b);
}

function order(left: unknown, right: unknown): number {
  const [a, b] = [bare(left), bare(right)];
  if (typeof a === "number" && typeof b === "number") return a - b;
  if (typeof a === "string" && typeof b === "string") return Buffer.compare(Buffer.from(a), Buffer.from(b));
  return cannotCompare(a, b);
}

function position(value: unknown, last: number): number {
  if (typeof value !== "number" || !Number.isInteger(value))
    fail(`a position must be a whole number, not ${kindOf(value)}`);
  return value >= 0 && value <= last ? value : fail(`${value} is out of range`);
}

/** Go counts text in bytes. */
function sequenceOf(given: unknown): unknown[] | Buffer {
  const value = bare(given);
  if (typeof value === "string") return Buffer.from(value);
  return isList(value) ? value : fail(`it needs a list or text, not ${kindOf(value)}`);
}

function index(container: unknown, given: unknown): unknown {
  const key = bare(given);
  if (isNil(container)) fail(`cannot look up ${JSON.stringify(key)} in a missing value`);
  if (isMap(bare(container)))
    return typeof key === "string" ? entryOf(container, key) : fail(`a key must be text, not ${kindOf(key)}`);
  const items = sequenceOf(container);
  return items[position(key, items.length - 1)];
}

function slice(value: unknown, from: unknown = 0, to?: unknown): unknown {
  const items = sequenceOf(value);
  const end = position(to ?? items.length, items.length);
  const start = position(from, end);
  return isList(items) ? items.slice(start, end) : items.toString("utf8", start, end);
}

function length(given: unknown): number {
  const value = bare(given);
  return (isMap(value) ? Object.keys(value) : sequenceOf(value)).length;
}

function toNumber(given: unknown): number {
  const value = bare(given);
  const number =
    typeof value === "string" && value.trim() === "" ? NaN : typeof value === "object" ? NaN : Number(value);
  if (Number.isFinite(number)) return number;
  return fail(`${typeof value === "string" ? JSON.stringify(value.slice(0, 40)) : kindOf(value)} is not a number`);
}

function toInteger(given: unknown): number {
  const whole = Math.trunc(toNumber(given));
  return Number.isSafeInteger(whole)
    ? whole
    : fail(`${show(bare(given))} would lose digits. Compare it as text, in quotes`);
}

/** Go puts a space between two operands when neither is text. */
function print(...values: unknown[]): string {
  const isText = (at: number) => typeof bare(values[at]) === "string";
  return values.map((value, at) => (at > 0 && !isText(at) && !isText(at - 1) ? " " : "") + show(value)).join("");
}

/** The list may come first, as in Go's `strings.Join`, or last, as from a pipe. */
function join(first: unknown, second: unknown): string {
  const [items, separator] = isList(first) ? [first, second] : [second, first];
  return isList(items) ? items.map(show).join(show(separator)) : fail(`it needs a list, not ${kindOf(items)}`);
}

const HTML: Record<string, string> = { "<": "&lt;", ">": "&gt;", "&": "&amp;", '"': "&#34;", "'": "&#39;" };
const hex = (character: string, digits: number) =>
  character.charCodeAt(0).toString(16).toUpperCase().padStart(digits, "0");

const escaper = (escape: (text: string) => string): TemplateFunction => ({
  takes: [0, Infinity],
  run: (...values) => escape(print(...values.map(bare))),
});

const comparison = (holds: (order: number) => boolean): TemplateFunction => ({
  takes: [2, 2],
  run: (a, b) => holds(order(a, b)),
});

/** Go's built-in functions, and `int`, `float64` and `join`. */
export const FUNCTIONS = new Map(
  Object.entries<TemplateFunction>({
    and: { takes: [1, Infinity], run: (...values) => values.at(-1), stopsAt: (value) => !isTrue(value) },
    or: { takes: [1, Infinity], run: (...values) => values.at(-1), stopsAt: isTrue },
    not: { takes: [1, 1], run: (value) => !isTrue(value) },
    eq: { takes: [2, Infinity], run: (first, ...others) => others.some((other) => equal(first, other)) },
    ne: { takes: [2, 2], run: (a, b) => !equal(a, b) },
    lt: comparison((sign) => sign < 0),
    le: comparison((sign) => sign <= 0),
    gt: comparison((sign) => sign > 0),
    ge: comparison((sign) => sign >= 0),
    len: { takes: [1, 1], run: length },
    index: { takes: [1, Infinity], run: (container, ...keys) => keys.reduce(index, container) },
    slice: { takes: [1, 3], run: slice },
    print: { takes: [0, Infinity], run: print },
    println: { takes: [0, Infinity], run: (...values) => `${values.map(show).join(" ")}\n` },
    printf: { takes: [1, Infinity], run: (pattern, ...values) => printf(show(bare(pattern)), values) },
    html: escaper((text) => text.replace(/[<>&"']/g, (found) => HTML[found] ?? found)),
    js: escaper((text) =>
      text.replace(/[\\'"]/g, "\\$&").replace(/[<>&=\p{Cc}\u2028\u2029]/gu, (found) => `\\u${hex(found, 4)}`),
    ),
    urlquery: escaper((text) =>
      encodeURIComponent(text.toWellFormed())
        .replace(/[!'()*]/g, (found) => `%${hex(found, 2)}`)
        .replaceAll("%20", "+"),
    ),
    int: { takes: [1, 1], run: toInteger },
    float64: { takes: [1, 1], run: toNumber },
    join: { takes: [2, 2], run: join },
  }),
);
