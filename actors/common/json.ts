/** The value that text holds if it is JSON, or else `otherwise`. */
export function jsonOr(text: string, otherwise: unknown): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return otherwise;
  }
}

/** JSON has no `undefined`, so that stands for text that is not JSON. */
export const jsonIn = (text: string): unknown => jsonOr(text, undefined);

/** Text as it is, and anything else as JSON. */
export const asText = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value));
