import { textIn } from "#io";

function asJson(_name: string, value: unknown): unknown {
  if (typeof value === "bigint") return value.toString();
  if (value instanceof Map) return Object.fromEntries(value as Map<string, unknown>);
  if (value instanceof Set) return [...(value as Set<unknown>)];
  if (value instanceof Error) return value.message;
  return value;
}

export const toJson = (value: unknown): string => JSON.stringify(value, asJson) ?? "";

/** A value as a model reads it: text as it is, and anything else as JSON. */
export function toText(value: unknown): string {
  if (value instanceof Uint8Array) return textIn(value) ?? `${value.length} bytes that are not text.`;
  return (typeof value === "string" ? value : toJson(value)).toWellFormed();
}
