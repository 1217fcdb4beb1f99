import { jsonIn } from "#actors/common";
import { isObject } from "#core";
import { blankJsonExtras } from "#io";
import { MAX_DEPTH, MAX_FILE_BYTES, TOO_DEEP } from "./limits.ts";
import { type Document, FileError, Problems } from "./problems.ts";
import { readText, tooLarge } from "./text.ts";
import { parseYaml } from "./yaml.ts";

function isTooDeep(value: unknown, depth = 0): boolean {
  if (!isObject(value)) return false;
  return depth >= MAX_DEPTH || Object.values(value).some((child) => isTooDeep(child, depth + 1));
}

/** A document whose text is parsed for positions only when one is asked for. */
function placedOnDemand(value: unknown, file: string, text: () => string): Document {
  let parsed: Document[] | undefined;
  const placed = () => (parsed ??= parseYaml(text(), file, new Problems()))[0];
  return {
    file,
    value,
    locate: (path, target) => placed()?.locate(path, target) ?? { file, line: 1, column: 1 },
    spelling: (path) => placed()?.spelling?.(path),
  };
}

/** Sound JSON needs no YAML parser until a position is asked for, which keeps a small device's memory free. */
function soundJson(text: string, file: string): Document | undefined {
  const value = jsonIn(text);
  if (!isObject(value) || isTooDeep(value)) return undefined;
  return placedOnDemand(value, file, () => text);
}

/** JSON as editors save it, with blanks for its comments and last commas. Other text is left alone. */
function withoutExtras(text: string): string {
  const blanked = /^\s*[{/]/.test(text) ? blankJsonExtras(text) : text;
  return /^\s*\{\s*"/.test(blanked) ? blanked : text;
}

const BOUNDS = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"];

/** Long numbers are read as text, but a JSON Schema's bounds, such as those of an int64, must stay numbers. */
function restoreBounds(value: unknown): void {
  if (!isObject(value)) return;
  const fields = value as Record<string, unknown>;
  const isNumeric = [fields.type].flat().some((type) => type === "integer" || type === "number");
  for (const key of isNumeric ? BOUNDS : []) {
    const bound = fields[key];
    if (typeof bound === "string" && /^-?\d{16,}$/.test(bound)) fields[key] = Number(bound);
  }
  Object.values(value).forEach(restoreBounds);
}

/** The documents of a YAML or JSON text, without the empty ones and those whose syntax is reported to `problems`. */
export function parseDocuments(text: string, file: string, problems: Problems): Document[] {
  if (text.length > MAX_FILE_BYTES) throw tooLarge(file);
  const clean = text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
  const bare = withoutExtras(clean);
  const json = soundJson(bare, file);
  const documents = json ? [json] : parseYaml(bare, file, problems);
  for (const { value } of documents) restoreBounds(value);
  return documents;
}

export async function readDocuments(file: string, problems: Problems): Promise<Document[]> {
  return parseDocuments(await readText(file), file, problems);
}

/** For a file of settings, such as a manifest. Throws unless it holds one sound document. */
export const readDocument = async (file: string): Promise<Document> => parseDocument(await readText(file), file);

export function parseDocument(text: string, file: string): Document {
  const problems = new Problems();
  const [first, second] = parseDocuments(text, file, problems);
  if (second) problems.error(second, [], "The file holds a second document.", { suggestion: "Keep only one." });
  problems.check();
  if (first) return first;
  throw new FileError([{ file, line: 1, column: 1, message: "The file is empty." }]);
}

/** Data that came from no file. Its positions are those of the data as indented JSON. */
export function documentOf(value: unknown, file: string): Document {
  if (isTooDeep(value)) throw new FileError([{ file, line: 1, column: 1, message: TOO_DEEP }]);
  return { ...placedOnDemand(value, file, () => JSON.stringify(value, null, 2) ?? ""), spelling: undefined };
}
