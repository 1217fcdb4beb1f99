/** Go's view of JSON values. `undefined` is a missing value. */

/** Text that functions see as it is, and that is printed in another form. */
export class FormattedText {
  constructor(
    readonly text: string,
    readonly printed: string,
  ) {}
}

/** A map of texts, in which a missing key is the empty text. */
export class Texts {
  constructor(readonly entries: Readonly<Record<string, string>>) {}
}

export const bare = (value: unknown): unknown =>
  value instanceof FormattedText ? value.text : value instanceof Texts ? value.entries : value;

export const isMap = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export const isList = (value: unknown): value is unknown[] => Array.isArray(value);

export const sortedEntries = (map: Record<string, unknown>): [string, unknown][] =>
  Object.entries(map).sort(([a], [b]) => (a < b ? -1 : 1));

export function kindOf(given: unknown): string {
  const value = bare(given);
  if (value === undefined || value === null) return "a missing value";
  return isList(value) ? "a list" : isMap(value) ? "a map" : typeof value === "string" ? "text" : `a ${typeof value}`;
}

/** Only for what `isMap` once it is bare. */
export function entryOf(map: unknown, key: string): unknown {
  const entries = bare(map) as Record<string, unknown>;
  return Object.hasOwn(entries, key) ? entries[key] : map instanceof Texts ? "" : undefined;
}

export function isTrue(given: unknown): boolean {
  const value = bare(given);
  return isList(value) ? value.length > 0 : isMap(value) ? Object.keys(value).length > 0 : Boolean(value);
}

/** Go writes at least two digits of an exponent. */
export const exponential = (value: number, digits?: number): string =>
  value.toExponential(digits).replace(/e([+-])(\d)$/, "e$10$2");

/** As Go's `%v` writes it. */
export function show(given: unknown): string {
  if (given instanceof FormattedText) return given.printed;
  const value = bare(given);
  if (typeof value === "string") return value;
  if (typeof value === "number") return value !== 0 && Math.abs(value) < 1e-4 ? exponential(value) : String(value);
  if (typeof value === "boolean") return String(value);
  if (isList(value)) return `[${value.map(show).join(" ")}]`;
  if (!isMap(value)) return "<nil>";
  return `map[${sortedEntries(value)
    .map(([key, each]) => `${key}:${show(each)}`)
    .join(" ")}]`;
}
