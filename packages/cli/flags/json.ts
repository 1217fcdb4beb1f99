import { blankJsonExtras, decodeText, NotTextError, parseJson, positionIn, RepeatedKeyError } from "#io";
import { type ErrorCode, type Params, TroupeError } from "#troupe";
import { isMapping, isObject, messageOf, parseDocument, quote } from "#troupe/internal";
import { readBytes } from "../files.ts";

/** Twice the largest value, which leaves room for indentation or UTF-16. */
const MAX_FILE_MIB = 256;

async function readText(file: string, what: string, code: ErrorCode): Promise<string> {
  const bytes = await readBytes(file, what, MAX_FILE_MIB);
  try {
    return decodeText(bytes, what);
  } catch (cause) {
    if (!(cause instanceof NotTextError)) throw cause;
    throw new TroupeError(code, `${cause.message} Save it as UTF-8.`, { cause });
  }
}

function explain(error: unknown, text: string): string {
  if (text.trim() === "") return "it is empty.";
  if (text.includes("\0")) return "it holds NUL bytes, as UTF-16 with no byte-order mark does. Save it as UTF-8.";
  if (text.startsWith("```")) return "it stands in a Markdown fence. Remove that.";
  if (/^[\p{L}./~][^"\n]*$/u.test(text)) return `text needs double quotes, as in '"text"', and a file an @.`;
  if (/^\s*[[{]\s*[“”]/.test(text)) return 'it has curly quotes. Type straight ones (").';
  if (/^ *\u00A0/m.test(text)) return "it is indented with non-breaking spaces. Type ordinary ones.";
  const problem = messageOf(error).replace(/(?: in JSON)? at position (\d+).*/, (_, position: string) => {
    const { line, column } = positionIn(text, Number(position));
    return ` at line ${line}, column ${column}`;
  });
  return `${problem.replace(/ is not valid JSON$/, "").replace(/\s+/g, " ")}.`;
}

/** YAML would take a slip in JSON, such as `tru` or `[1 2]`, for text. So what is meant as JSON is never read as YAML. */
const isMeantAsJson = (file: string, text: string) => /\.json[cl]?$/i.test(file) || /^[\s[]*\{\s*["“]/.test(text);

/**
 * Reads an argument that is JSON, `@file`, or `@-` for standard input. An absent one is `undefined`.
 * The JSON may have comments and last commas, and a file may hold a YAML mapping or list instead.
 */
export async function readJson(argument: string | undefined, name: string, code: ErrorCode): Promise<unknown> {
  if (argument === undefined) return undefined;
  const file = argument.startsWith("@") ? argument.slice(1) : undefined;
  const what = file === undefined ? name : `${name} ${argument}`;
  const text = (file === undefined ? argument : await readText(file, what, code)).replace(/^\uFEFF+/, "");
  const json = blankJsonExtras(text);
  try {
    return parseJson(json);
  } catch (cause) {
    const mayBeYaml = file !== undefined && !(cause instanceof RepeatedKeyError) && !isMeantAsJson(file, json);
    const value = mayBeYaml && /\S/.test(json) && !text.includes("\0") ? readYaml(text, file, code) : undefined;
    if (isObject(value)) return value;
    throw new TroupeError(code, `${what} is not valid JSON: ${explain(cause, json)}`, { cause });
  }
}

function readYaml(text: string, file: string, code: ErrorCode): unknown {
  try {
    return parseDocument(text, file).value;
  } catch (cause) {
    throw new TroupeError(code, messageOf(cause), { cause });
  }
}

export async function readParams(argument: string | undefined): Promise<Params | undefined> {
  const params = await readJson(argument, "--params", "INVALID_ARGUMENT");
  if (params === undefined || isMapping(params)) return params;
  throw new TroupeError("INVALID_ARGUMENT", "--params must be a JSON object.");
}

/** Reads repeated `NAME=JSON` arguments. */
export async function readPairs(
  pairs: string[] | undefined,
  flag: string,
): Promise<Record<string, unknown> | undefined> {
  if (!pairs) return undefined;
  const read = new Map<string, unknown>();
  for (const pair of pairs) {
    const [, name, json] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
    if (name === undefined) throw new TroupeError("INVALID_ARGUMENT", `${flag} takes NAME=JSON, not ${quote(pair)}.`);
    if (read.has(name)) throw new TroupeError("INVALID_ARGUMENT", `${flag} names ${quote(name)} twice.`);
    read.set(name, await readJson(json, `${flag} ${name}`, "INVALID_ARGUMENT"));
  }
  return Object.fromEntries(read);
}
