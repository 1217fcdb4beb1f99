import { isObject } from "#core";

/** Lenient readers for what a provider sent. */

export const fieldsOf = (value: unknown) => (isObject(value) ? value : {}) as Record<string, unknown>;

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
