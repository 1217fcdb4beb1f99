import { jsonIn } from "#actors/common";
import { isObject } from "#core";
import { MAX_DEPTH, MAX_FILE_BYTES, TOO_DEEP } from "./limits.ts";
import { type Document, FileError, Problems } from "./problems.ts";
import { readText, tooLarge } from "./text.ts";
import { parseYaml } from "./yaml.ts";

/** How many keys a value holds in all; `Infinity` if it is nested too deeply. */
function countKeys(value: unknown, depth = 0): number {
  if (!isObject(value)) return 0;
  if (depth >= MAX_DEPTH) return Infinity;
  const children: unknown[] = Object.values(value);
  let count = Array.isArray(value) ? 0 : children.length;
  for (const child of children) if ((count += countKeys(child, depth + 1)) === Infinity) break;
  return count;
}

function countWrittenKeys(json: string): number {
  let count = 0;
  for (let at = 0, inText = false; at < json.length; at++) {
    if (json[at] === "\\") at++;
    else if (json[at] === '"') inText = !inText;
    else if (json[at] === ":" && !inText) count++;
  }
  return count;
}

/** A document whose text is parsed for positions only when one is asked for. */
function placedOnDemand(value: unknown, file: string, text: () => string): Document {
  let placed: Document[] | undefined;
  return {
    file,
    value,
    locate(path, aim) {
      placed ??= parseYaml(text(), file, new Problems());
      return placed[0]?.locate(path, aim) ?? { file, line: 1, column: 1 };
    },
  };
}

/** Sound JSON needs no YAML parser until a position is asked for, which keeps a small device's memory free. */
function soundJson(text: string, file: string): Document | undefined {
  const value = jsonIn(text);
  if (!isObject(value) || countKeys(value) !== countWrittenKeys(text)) return undefined;
  return placedOnDemand(value, file, () => text);
}

const TEXT_OR_COMMENT = /"(?:[^"\\\n]|\\.)*"?|'[^'\n]*'?|(?<![^\s,[\]{}"])(?:\/\/.*|\/\*[^]*?(?:\*\/|$))/g;

/** JSON as editors save it, with blanks for its comments, so that all else keeps its place. Other text is left alone. */
function withoutComments(text: string): string {
  if (!/^\s*[{/]/.test(text)) return text;
  const isComment = (found: string) => found.startsWith("//") || (found.startsWith("/*") && found.endsWith("*/"));
  const blanked = text.replace(TEXT_OR_COMMENT, (found) => (isComment(found) ? found.replace(/./g, " ") : found));
  return /^\s*\{\s*"/.test(blanked) ? blanked : text;
}

/** The documents of a YAML or JSON text, without the empty ones and those whose syntax is reported to `problems`. */
export function parseDocuments(text: string, file: string, problems: Problems): Document[] {
  if (text.length > MAX_FILE_BYTES) throw tooLarge(file);
  const clean = text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
  const json = soundJson(clean, file);
  if (json) return [json];
  const bare = withoutComments(clean);
  const commented = bare !== clean && soundJson(bare, file);
  return commented ? [commented] : parseYaml(bare, file, problems);
}

export async function readDocuments(file: string, problems: Problems): Promise<Document[]> {
  return parseDocuments(await readText(file), file, problems);
}

/** For a file of settings, such as a manifest. Throws unless it holds one sound document. */
export async function readDocument(file: string): Promise<Document> {
  const problems = new Problems();
  const [first, second] = await readDocuments(file, problems);
  if (second) problems.error(second, [], "The file holds a second document.", { suggestion: "Keep only one." });
  problems.check();
  if (first) return first;
  throw new FileError([{ file, line: 1, column: 1, message: "The file is empty." }]);
}

/** Data that came from no file. Its positions are those of the data as indented JSON. */
export function documentOf(value: unknown, file: string): Document {
  if (countKeys(value) === Infinity) throw new FileError([{ file, line: 1, column: 1, message: TOO_DEEP }]);
  return placedOnDemand(value, file, () => JSON.stringify(value, null, 2) ?? "");
}
