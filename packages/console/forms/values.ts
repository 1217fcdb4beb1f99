import { messageOf } from "../data/format.ts";
import type { Field } from "./schema.ts";
import { valueIn } from "./text.ts";

/** The value that a form holds. */

/** What is wrong with a form: by the names of its fields, and what belongs to none. */
export class FormError extends Error {
  constructor(
    readonly byField: ReadonlyMap<string, string>,
    readonly rest?: string,
  ) {
    super([...byField.values(), rest ?? ""].join(" ").trim());
  }
}

/** A field, with what it holds and where that stands in the whole value, as in `items.0.count`. */
export interface Filled {
  field: Field;
  path: string;
  value: unknown;
}

interface Reading {
  form: FormData;
  filled: Filled[];
  problems: Map<string, string>;
}

export function textIn(form: FormData, name: string): string {
  const entry = form.get(name);
  return typeof entry === "string" ? entry : "";
}

export const isOptional = ({ omissible, nullable }: Field): boolean => omissible || nullable;

/** What an empty field means. That is never its default, which the user has had to remove. */
function emptyValue({ kind, omissible, nullable, initial, schema }: Field): unknown {
  if (omissible) return initial === null && nullable ? null : undefined;
  const isList = kind === "lines" || kind === "choices" || kind === "list";
  if (isList) return nullable && !Array.isArray(initial) ? null : [];
  if (nullable && initial !== "") return null;
  if ((kind === "text" && schema.format === undefined) || (kind === "loose" && "default" in schema)) return "";
  throw new Error(kind === "choice" || kind === "union" ? "needs a choice." : "needs a value.");
}

function ownValue(field: Field, path: string[], reading: Reading): unknown {
  const { form } = reading;
  const text = textIn(form, field.name);
  if (field.kind === "fixed") return field.value;
  if (field.kind === "group") {
    if (isOptional(field) && text === "") return emptyValue(field);
    const entries = field.fields.map((inner) => [inner.key, read(inner, [...path, inner.key], reading)] as const);
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  }
  if (text === "") return emptyValue(field);
  const picked = form.getAll(field.name).map(Number);
  switch (field.kind) {
    case "choice":
      return field.options[Number(text)]?.value;
    case "choices":
      return picked.map((index) => field.options[index]?.value);
    case "list":
      return picked.map((id, index) => read(field.row(id), [...path, String(index)], reading));
    case "union": {
      const branch = field.branches[Number(text)];
      return branch && read({ ...branch, label: field.label }, path, reading);
    }
    default:
      return valueIn(field, text);
  }
}

function read(field: Field, path: string[], reading: Reading): unknown {
  try {
    const value = ownValue(field, path, reading);
    reading.filled.push({ field, path: path.join("."), value });
    return value;
  } catch (error) {
    reading.problems.set(field.name, `${field.label} ${messageOf(error)}`);
    return undefined;
  }
}

export function readForm(field: Field, form: FormData): Reading & { value: unknown } {
  const reading: Reading = { form, filled: [], problems: new Map() };
  return { ...reading, value: read(field, [], reading) };
}

/** Throws a `FormError` if a field holds nothing that could be sent. */
export function valueOf(field: Field, form: FormData): unknown {
  const { value, problems } = readForm(field, form);
  if (problems.size > 0) throw new FormError(problems);
  return value;
}

interface Typed {
  path: string[];
  type: "date" | "bigint";
}

/** Where a value has what JSON lacks, for the API's `types`. */
export function typesIn(value: unknown, path: string[] = []): Typed[] {
  if (value instanceof Date) return [{ path, type: "date" }];
  if (typeof value === "bigint") return [{ path, type: "bigint" }];
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, inner]) => typesIn(inner, [...path, key]));
}
