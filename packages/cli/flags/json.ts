import { type ErrorCode, type Params, TroupeError } from "#troupe";
import { messageOf, quote } from "#troupe/internal";
import { readBytes } from "../files.ts";

/** Twice the largest value, which leaves room for indentation or UTF-16. */
const MAX_FILE_MIB = 256;

/** JSON starts with an ASCII character, so UTF-16 shows even without a byte-order mark. */
function encodingOf([first, second]: Buffer): string {
  if ((first === 0xff && second === 0xfe) || second === 0) return "utf-16le";
  return (first === 0xfe && second === 0xff) || first === 0 ? "utf-16be" : "utf-8";
}

async function readText(file: string, what: string, code: ErrorCode): Promise<string> {
  const bytes = await readBytes(file, what, MAX_FILE_MIB);
  try {
    return new TextDecoder(encodingOf(bytes), { fatal: true }).decode(bytes);
  } catch (cause) {
    throw new TroupeError(code, `${what} is neither UTF-8 nor UTF-16. Save it as UTF-8.`, { cause });
  }
}

function explain(error: unknown, text: string): string {
  if (text.trim() === "") return "it is empty.";
  if (/^[\p{L}./~][^"\n]*$/u.test(text)) return `text needs double quotes, as in '"text"', and a file an @.`;
  const problem = messageOf(error).replace(/(?: in JSON)? at position (\d+).*/, (_, position: string) => {
    const lines = text.slice(0, Number(position)).split(/\r\n|\r|\n/);
    return ` at line ${lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}`;
  });
  return `${problem.replace(/ is not valid JSON$/, "").replace(/\s+/g, " ")}.`;
}

/** Reads an argument that is JSON, `@file`, or `@-` for standard input. An absent one is `undefined`. */
export async function readJson(argument: string | undefined, name: string, code: ErrorCode): Promise<unknown> {
  if (argument === undefined) return undefined;
  const inFile = argument.startsWith("@");
  const what = inFile ? `${name} ${argument}` : name;
  const text = (inFile ? await readText(argument.slice(1), what, code) : argument).replace(/^\uFEFF+/, "");
  try {
    return JSON.parse(text);
  } catch (cause) {
    throw new TroupeError(code, `${what} is not valid JSON: ${explain(cause, text)}`, { cause });
  }
}

export async function readParams(argument: string | undefined): Promise<Params | undefined> {
  const params = await readJson(argument, "--params", "INVALID_ARGUMENT");
  if (params === undefined || (typeof params === "object" && params !== null && !Array.isArray(params))) {
    return params as Params | undefined;
  }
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
