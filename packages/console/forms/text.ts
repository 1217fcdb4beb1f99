import { messageOf } from "../data/format.ts";
import type { Field } from "./schema.ts";

/** The text in one control, from a value and back. An error's message follows the field's label. */

/** A browser would round a whole number past 2^53, such as a long id. */
function exact<T>(value: T): T {
  if (typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
  throw new RangeError("has a number so long that it would lose digits.");
}

function jsonValue(text: string, hint = ""): unknown {
  try {
    return JSON.parse(text, (_, value: unknown) => exact(value));
  } catch (cause) {
    const problem = cause instanceof RangeError ? `${cause.message} Put it in quotes.` : undefined;
    throw new Error(problem ?? `is not valid JSON: ${messageOf(cause)}.${hint}`, { cause });
  }
}

/** What begins like JSON must be JSON, since a slip would otherwise be sent as text. */
export function looseValue(text: string): unknown {
  if (/^\s*[[{"]/.test(text)) return jsonValue(text, " To send it as text, put it in quotes.");
  try {
    return jsonValue(text);
  } catch {
    // That includes the digits of a long id.
    return text;
  }
}

/** The shortest way to write it that the schema takes. */
function momentValue({ schema }: Field, text: string): unknown {
  const date = new Date(text);
  const full = date.toISOString();
  if (schema["x-type"] === "date") return date;
  const forms = [full.replace(".000Z", "Z"), full, full.replace(":00.000Z", "Z")];
  const { pattern } = schema;
  return (typeof pattern === "string" && forms.find((form) => new RegExp(pattern, "u").test(form))) || forms[0];
}

function localTime(value: unknown): string {
  const date = new Date(String(value));
  if (Number.isNaN(date.getTime())) return "";
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().replace(/(:00)?\.000Z$|Z$/, "");
}

export function initialText({ kind, initial, nullable }: Field): string {
  if (initial === undefined || (initial === null && (nullable || !/json|loose/.test(kind)))) return "";
  if (kind === "moment") return localTime(initial);
  if (kind === "lines" && Array.isArray(initial)) return initial.join("\n");
  if (typeof initial !== "string") return JSON.stringify(initial, null, 2);
  const needsQuotes =
    kind === "json" || (kind === "loose" && (/^\s*[[{"]/.test(initial) || looseValue(initial) !== initial));
  return needsQuotes ? JSON.stringify(initial) : initial;
}

export function valueIn(field: Field, text: string): unknown {
  switch (field.kind) {
    case "number":
      return exact(Number(text));
    case "bigint":
      if (!/^\s*-?\d+\s*$/.test(text)) throw new Error("must be a whole number.");
      return BigInt(text);
    case "moment":
      return momentValue(field, text);
    case "lines":
      return text.split(/\r?\n/).filter((line) => line.trim() !== "");
    case "json":
      return jsonValue(text);
    case "loose":
      return looseValue(text);
    default:
      // A browser changes the line ends of a text that it shows.
      return text === initialText(field).replace(/\r\n?/g, "\n") ? (field.initial ?? text) : text;
  }
}
