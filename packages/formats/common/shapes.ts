import type { z } from "zod";
import { isObject, nearest, quote, setField, suggest } from "#core";
import type { Document, Path, Problems } from "./problems.ts";

type Schema = z.core.$ZodType;
type Issue = z.core.$ZodIssue;

export const isMapping = (value: unknown): value is Record<string, unknown> => isObject(value) && !Array.isArray(value);

export const valueAt = (value: unknown, path: Path): unknown =>
  path.reduce(
    (inner, part) =>
      isObject(inner) && Object.hasOwn(inner, part) ? (inner as Record<string, unknown>)[part] : undefined,
    value,
  );

/** Turns the number or boolean at `path` into the text that was written there, if that is not how it would be printed. */
export function keepSpelling(
  document: Document,
  path: Path,
  parent = valueAt(document.value, path.slice(0, -1)),
): void {
  const key = String(path.at(-1));
  const value = valueAt(parent, [key]);
  if (typeof value !== "number" && typeof value !== "boolean") return;
  const written = document.spelling?.(path) ?? String(value);
  if (written !== String(value)) setField(parent as Record<string, unknown>, key, written);
}

/** What to do about digits in quotes at `path`, where a number is wanted. */
export function adviceOnQuotes(document: Document, path: Path): string | undefined {
  const value = valueAt(document.value, path);
  const isQuotedNumber = typeof value === "string" && /^[1-9]\d{0,14}$/.test(value);
  return isQuotedNumber ? `${quote(value)} is text: remove the quotes.` : undefined;
}

/** The schemas that may describe this value, with wrappers and unions opened. */
function opened(schema: Schema, value: unknown): Schema[] {
  const { def } = (schema as z.core.$ZodTypes)._zod;
  if ("innerType" in def) return opened(def.innerType, value);
  if (def.type === "lazy") return opened(def.getter(), value);
  if (def.type === "pipe") return [def.in, def.out].flatMap((each) => opened(each, value));
  if (def.type === "intersection") return [def.left, def.right].flatMap((each) => opened(each, value));
  if (def.type !== "union") return [schema];
  const tag = "discriminator" in def ? String(def.discriminator) : undefined;
  return def.options
    .filter((option) => tag === undefined || option._zod.propValues?.[tag]?.has(valueAt(value, [tag]) as string))
    .flatMap((option) => opened(option, value));
}

function inside(schemas: Schema[], part: string | number, value: unknown): Schema[] {
  return schemas.flatMap((schema) => {
    const { def } = (schema as z.core.$ZodTypes)._zod;
    if (def.type === "array") return opened(def.element, value);
    if (def.type === "record") return opened(def.valueType, value);
    const field = def.type === "object" && Object.hasOwn(def.shape, part) ? def.shape[part] : undefined;
    return field ? opened(field, value) : [];
  });
}

function keysOf(schemas: Schema[]): string[] {
  const defs = schemas.map((schema) => (schema as z.core.$ZodTypes)._zod.def);
  return [...new Set(defs.flatMap((def) => (def.type === "object" ? Object.keys(def.shape) : [])))];
}

const KINDS: Record<string, string> = {
  string: "text",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
  array: "a list",
  object: "a mapping",
  record: "a mapping",
};

const EXAMPLES: Record<string, string> = {
  text: "Write it as one value in quotes.",
  "a number": "Write digits alone, with no unit or quotes.",
  "a whole number": "Write digits alone, with no unit or quotes.",
  "true or false": "Write it with no quotes.",
  "a list": 'Write it as [a, b], or begin each item with "- ".',
  "a mapping": "Write it as { key: value }.",
};

function shown(value: unknown): string {
  if (value === null) return "empty";
  if (isObject(value)) return Array.isArray(value) ? "a list" : "a mapping";
  return JSON.stringify(typeof value === "string" ? value.slice(0, 60) : value);
}

function nameOf(path: Path): string {
  const last = path.at(-1);
  if (last === undefined) return "The document";
  return typeof last === "number" ? `Item ${last + 1} of ${quote(String(path.at(-2) ?? "the list"))}` : quote(last);
}

const isWrongKind = ([first]: Issue[]) => first?.code === "invalid_type" && first.path.length === 0;

/** A sentence on what is wrong, and one on what to do. */
function wording(issue: Issue, path: Path, value: unknown): [string, string?] {
  const name = nameOf(path);
  if (value === undefined && issue.code !== "custom") return [`${name} is missing.`, "Add it."];
  const choices = issue.code === "invalid_value" ? issue.values : "options" in issue ? issue.options : undefined;
  if (Array.isArray(choices) && typeof value === "string" && choices.map(String).includes(value))
    return [`${name} cannot be text.`, "Remove the quotes."];
  if (Array.isArray(choices))
    return [`${name} cannot be ${shown(value)}.`, suggest(String(value), choices.map(String))];
  const kinds = (issue.code === "invalid_union" ? issue.errors.flat() : [issue]).flatMap((each) =>
    each.code === "invalid_type" ? [KINDS[each.expected] ?? each.expected] : [],
  );
  if (kinds.length > 0) {
    const needsQuotes = kinds.includes("text") && !isObject(value) && value !== null;
    const isPadded = kinds[0]?.endsWith("number") && typeof value === "string" && /^[+0]\d+$/.test(value);
    const message = `${name} must be ${[...new Set(kinds)].join(" or ")}, not ${shown(value)}.`;
    if (isPadded) return [message, "Write it with no 0 or + in front."];
    return [message, needsQuotes ? "Put it in quotes." : EXAMPLES[kinds[0] ?? ""]];
  }
  if (issue.code === "too_small" && issue.origin !== "number" && issue.minimum === 1)
    return [`${name} is empty.`, "Fill it in."];
  if (issue.code === "too_small" && issue.origin === "number")
    return [`${name} must be ${issue.inclusive ? "at least" : "above"} ${issue.minimum}.`];
  if (issue.code === "too_big" && issue.origin === "number")
    return [`${name} must be ${issue.inclusive ? "at most" : "below"} ${issue.maximum}.`];
  const message = issue.message.replace(/\.$/, "");
  return [/^[a-z]/.test(message) ? `${name} ${message}.` : `${name}: ${message}.`];
}

export interface ShapeOptions {
  /** Checks the part of the document that lies here. */
  at?: Path;
  /** Checks this in place of what the document has there. */
  value?: unknown;
}

/**
 * Parses a document with a Zod schema, and reports each issue at its place. A strict object refuses an unknown key;
 * any other only warns of one that looks like a misspelling.
 */
export function parseShape<T>(
  schema: z.ZodType<T>,
  document: Document,
  problems: Problems,
  { at = [], value = valueAt(document.value, at) }: ShapeOptions = {},
): T | undefined {
  const refused = new Set<string>();
  const meant = new Set<string>();
  const schemasAt = (path: Path) =>
    path.reduce<Schema[]>(
      (schemas, part, index) => inside(schemas, part, valueAt(value, path.slice(0, index + 1))),
      opened(schema, value),
    );
  const flatten = (issue: Issue, base: Path): [Issue, Path][] => {
    const path = [...base, ...(issue.path as Path)];
    const [only, other] = issue.code === "invalid_union" ? issue.errors.filter((each) => !isWrongKind(each)) : [];
    return only && !other ? only.flatMap((each) => flatten(each, path)) : [[issue, path]];
  };

  // A field that takes text or a number makes text of it, where 1.10 is not 1.1.
  const keepSpellings = (schemas: Schema[], inner: unknown, path: Path): void => {
    for (const [key, child] of isObject(inner) && schemas.length > 0 ? Object.entries(inner) : []) {
      const fitting = inside(schemas, key, child);
      const takes = (type: string) => fitting.some((each) => each._zod.def.type === type);
      if (typeof child !== "number") keepSpellings(fitting, child, [...path, key]);
      else if (takes("string") && takes("number")) keepSpelling(document, [...path, key], inner);
    }
  };
  keepSpellings(opened(schema, value), value, at);

  const result = schema.safeParse(value);
  const issues = result.error?.issues.flatMap((issue) => flatten(issue, [])) ?? [];
  for (const [issue, path] of issues) {
    if (issue.code !== "unrecognized_keys") continue;
    const known = keysOf(schemasAt(path));
    for (const key of issue.keys) {
      refused.add(String([...path, key]));
      meant.add(String([...path, nearest(key, known)]));
      const remark = { key: true, suggestion: suggest(key, known) ?? "Remove it." };
      problems.error(document, [...at, ...path, key], `Unknown key ${quote(key)}.`, remark);
    }
  }
  for (const [issue, path] of issues) {
    const found = valueAt(value, path);
    // A misspelt key is one problem, not also a missing one.
    if (issue.code === "unrecognized_keys" || (found === undefined && meant.has(String(path)))) continue;
    const [message, suggestion] = wording(issue, [...at, ...path], found);
    problems.error(document, [...at, ...path], message, { suggestion });
  }

  const warnOfTypos = (schemas: Schema[], inner: unknown, path: Path): void => {
    if (!isObject(inner) || schemas.length === 0) return;
    const known = keysOf(schemas);
    const absent = known.filter((key) => !Object.hasOwn(inner, key));
    for (const [key, child] of Object.entries(inner)) {
      const here = [...path, Array.isArray(inner) ? Number(key) : key];
      const near = known.includes(key) || refused.has(String(here)) ? undefined : nearest(key, absent);
      if (near !== undefined) {
        const remark = { key: true, suggestion: `Did you mean ${quote(near)}?` };
        problems.warn(document, [...at, ...here], `Unknown key ${quote(key)} is ignored.`, remark);
      }
      warnOfTypos(inside(schemas, key, child), child, here);
    }
  };
  warnOfTypos(opened(schema, value), value, []);
  return result.data;
}
