import { isObject, isPlain } from "#core";

/** A reference's path, such as `size.output.kilos`, with its value; `undefined` if it has none. */
export type Found = ReadonlyMap<string, unknown>;

const PATH = String.raw`\$\{\s*([a-zA-Z_][a-zA-Z0-9_.]*)\s*\}`;
const EMBEDDED = new RegExp(PATH);
const WHOLE = new RegExp(`^${PATH}$`);

export const wholeReference = (text: string | null | undefined): string | undefined => WHOLE.exec(text ?? "")?.[1];

/** The paths that the texts of a value refer to. */
export function referencesIn(value: unknown): string[] {
  if (typeof value === "string") return value.split(EMBEDDED).filter((_, at) => at % 2 === 1);
  return isObject(value) ? Object.values(value).flatMap(referencesIn) : [];
}

export function descend(value: unknown, keys: readonly string[]): unknown {
  return keys.reduce((inner, key) => {
    const isMember = isPlain(inner) || (Array.isArray(inner) && key !== "length");
    return isMember && Object.hasOwn(inner, key) ? (inner as Record<string, unknown>)[key] : undefined;
  }, value);
}

export interface Wording {
  /** Writes a value that stands inside other text. */
  embedded(value: unknown): string;
  /** Changes the text that the author wrote, and never a value. */
  authored?(text: string): string;
}

export function resolve(value: unknown, found: Found, wording: Wording): unknown {
  if (Array.isArray(value)) return value.map((item) => resolve(item, found, wording));
  if (isPlain(value)) {
    return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, resolve(field, found, wording)]));
  }
  if (typeof value !== "string") return value;
  const whole = wholeReference(value);
  if (whole !== undefined) return found.get(whole);
  return value
    .split(EMBEDDED)
    .map((piece, at) => (at % 2 === 1 ? wording.embedded(found.get(piece)) : (wording.authored?.(piece) ?? piece)))
    .join("");
}
