import { type AnyAction, type Field, fieldNamed } from "#actors/adapters";
import { isObject } from "#core";
import { type Document, keepSpelling, type Path, valueAt } from "#formats/common";
import type { Pattern } from "../expressions/template.ts";

/** What an action's field is used for decides how values are put into it. */

const WORKS_ON_FILES = /^(?:fs|shell|cli)\.|^utility\.download$/;
const BUILT_IN = /^(?:fs|shell|cli|http|mcp)\.|^utility\.download$/;
/** Left out, these would make the action work on more than was meant, or write nothing over something. */
const NEVER_LEFT_OUT = ["args", "body", "cwd", "path", "stdin"];
const UNTYPED_TEXT = ["input", "message", "prompt"];
const LISTS_OF_TEXT = ["args", "labels"];
const MAPPINGS_OF_TEXT = ["env", "headers", "query"];

function keepSpellingsIn(document: Document, path: Path, name: string, field: Field): void {
  const value = valueAt(document.value, path);
  const types = [field.type ?? []].flat();
  if (isObject(value)) {
    if ((Array.isArray(value) ? LISTS_OF_TEXT : MAPPINGS_OF_TEXT).includes(name))
      for (const key of Object.keys(value)) keepSpelling(document, [...path, key]);
  } else if (types.length === 0 ? UNTYPED_TEXT.includes(name) : types.includes("string") && !types.includes("number")) {
    keepSpelling(document, path);
  }
}

/** Gives each number that an action takes as text the very characters that were written: `1.10`, and not `1.1`. */
export function keepSpellings(document: Document, actions: ReadonlyMap<string, AnyAction>): void {
  const nodes = valueAt(document.value, ["nodes"]);
  for (const [index, node] of (Array.isArray(nodes) ? nodes : []).entries()) {
    const [use, given] = [valueAt(node, ["use"]), valueAt(node, ["with"])];
    const fields = (typeof use === "string" && actions.get(use)?.fields) || {};
    for (const key of isObject(given) ? Object.keys(given) : []) {
      const named = fieldNamed(fields, key);
      if (named) keepSpellingsIn(document, ["nodes", index, "with", key], ...named);
    }
  }
}

function marked(pattern: Pattern, mark: (leaf: Pattern) => Pattern): Pattern {
  if (pattern.kind === "list") return { ...pattern, items: pattern.items.map(mark) };
  if (pattern.kind !== "mapping") return mark(pattern);
  return { ...pattern, fields: pattern.fields.map(([key, field]) => [key, mark(field)]) };
}

const required = (leaf: Pattern): Pattern => (leaf.kind === "value" ? { ...leaf, required: true } : leaf);

const filter = (leaf: Pattern): Pattern => (leaf.kind === "value" ? { ...leaf, required: "filter" } : leaf);

const OPENS_JSON = /^\s*(?:\[\s*)*(?:\{\s*"|\[\s*")/;

function callsTheWeb(use: string, given: Record<string, unknown>): boolean {
  if (use === "shell.curl") return true;
  const program = use === "shell.run-command" ? given.command : use === "cli.cli-tool" ? given.bin : undefined;
  return typeof program === "string" && /\b(?:curl|wget)\b/.test(program);
}

/** Marks the placeholders of the field `name` with the place that they stand in. */
export function placed(pattern: Pattern, use: string, name: string, given: Record<string, unknown>): Pattern {
  const inPlace = (place: "url" | "urls" | "path" | "json") => (leaf: Pattern) =>
    "texts" in leaf ? { ...leaf, place } : leaf;
  let result = pattern;
  if (name === "url" || name === "baseUrl") result = inPlace("url")(result);
  if (["args", "command"].includes(name) && callsTheWeb(use, given)) result = marked(result, inPlace("urls"));
  if (["path", "cwd"].includes(name) && WORKS_ON_FILES.test(use)) result = inPlace("path")(result);
  if (name === "body" && result.kind === "text" && OPENS_JSON.test(result.texts[0] ?? ""))
    result = inPlace("json")(result);

  if (BUILT_IN.test(use) && NEVER_LEFT_OUT.includes(name))
    return name === "args" && result.kind === "list" ? marked(result, required) : required(result);
  // A filter that is left out of a DELETE or a PATCH would apply it to everything.
  const onlyReads = use === "http.get" || (use === "http.request" && /^get$/i.test(String(given.method)));
  return name === "query" && use.startsWith("http.") && !onlyReads ? marked(result, filter) : result;
}
