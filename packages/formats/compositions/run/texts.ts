import { asText, jsonOr, withGoEscapes } from "#actors/common";
import { isPlain } from "#core";

// Packs were tuned on the text that a Go program makes of their values, so models are sent the very same.

const sortedEntries = (fields: object) =>
  Object.entries(fields).sort(([a], [b]) => Buffer.compare(Buffer.from(a), Buffer.from(b)));

function numberText(value: number): string {
  const [digits, exponent = ""] = value.toExponential().split("e");
  const power = Number(exponent);
  return power >= -4 && power < 6 ? String(value) : `${digits}e${exponent[0]}${exponent.slice(1).padStart(2, "0")}`;
}

/** A value inside other text. */
export function embeddedText(value: unknown): string {
  if (value === null) return "<nil>";
  if (typeof value === "number") return numberText(value);
  if (Array.isArray(value)) return `[${value.map(embeddedText).join(" ")}]`;
  if (!isPlain(value)) return asText(value);
  const fields = sortedEntries(value).map(([key, field]) => `${key}:${embeddedText(field)}`);
  return `map[${fields.join(" ")}]`;
}

function sortedJson(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(sortedJson).join(",")}]`;
  if (!isPlain(value)) return JSON.stringify(value);
  const fields = sortedEntries(value).map(([key, field]) => `${JSON.stringify(key)}:${sortedJson(field)}`);
  return `{${fields.join(",")}}`;
}

/** A value as a whole message. */
export function messageText(value: unknown): string {
  if (value === null) return "";
  return typeof value === "string" ? value : withGoEscapes(sortedJson(value));
}

/** The value that a text holds as JSON, also inside a code fence; or else the text. */
export const parsedOrText = (text: string): unknown =>
  jsonOr(/^```(?:json)?([\s\S]*)```$/i.exec(text.trim())?.[1] ?? text, text);
