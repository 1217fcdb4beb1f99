import { createReadStream } from "node:fs";
import { type JsonSchema, messageOf, toJsonSchema, TroupeError, type Workflow } from "#core";
import type { Host } from "#host";
import { decodeText, NotTextError, positionIn, readAtMost } from "#io";
import { badCase, type Case, checkCases } from "./case.ts";
import { fieldName, HOW_TO_MARK, isInput, marksCase, toCase } from "./fields.ts";
import { readJsonRows } from "./json.ts";

const MAX_MIB = 256;

function inputSchemaOf(workflow: Workflow): JsonSchema | undefined {
  const first = workflow.members.get(workflow.shape.start);
  return first?.kind === "workflow" ? inputSchemaOf(first) : first?.spec.input && toJsonSchema(first.spec.input);
}

async function textOf(path: string, file: string): Promise<string> {
  const tooLarge = () => new TroupeError("VALUE_TOO_LARGE", `${file} is larger than ${MAX_MIB} MiB.`);
  try {
    const bytes = await readAtMost(path === "-" ? process.stdin : createReadStream(path), MAX_MIB * 2 ** 20, tooLarge);
    return decodeText(bytes, file);
  } catch (cause) {
    if (cause instanceof NotTextError)
      throw new TroupeError("INVALID_INPUT", `${cause.message} Save it as CSV or JSON, in UTF-8.`, { cause });
    if (cause instanceof TroupeError) throw cause;
    const reason = (cause as NodeJS.ErrnoException).code === "ENOENT" ? "there is no such file" : messageOf(cause);
    throw new TroupeError("FILE_NOT_FOUND", `${file} cannot be read: ${reason}.`, { cause });
  }
}

const isJson = (file: string, text: string) =>
  /\.(?:json[cl]?|ndjson)$/i.test(file) || (!/\.[ct]sv$/i.test(file) && /^\s*[[{]/.test(text));

/** Reads a data set for this workflow from JSON Lines, JSON or CSV. The path `-` is standard input. */
export async function readCases(host: Host, path: string, workflow: Workflow): Promise<Case[]> {
  const file = path === "-" ? "standard input" : path;
  // Files that were joined have a byte-order mark at the start of each part.
  const text = (await textOf(path, file)).replace(/^\uFEFF+/gm, "");
  if (text.includes("\0")) {
    const place = `${file}:${positionIn(text, text.indexOf("\0")).line}`;
    throw badCase(place, "It holds a NUL byte, as a workbook does. Save it as CSV or JSON, in UTF-8.");
  }
  if (/^\s*```/.test(text)) throw badCase(file, "It stands in a Markdown fence. Remove that.");
  if (text.trim() === "") throw badCase(file, "It is empty.");
  const rows = isJson(file, text)
    ? readJsonRows(text, file)
    : (await import("./csv.ts")).readCsvRows(text, file, inputSchemaOf(workflow));
  if (rows.length === 0) throw badCase(file, "It has no cases.");

  const placeOf = (index: number) => `${file}:${rows[index]?.line}`;
  const names = [...new Set(rows.flatMap(({ fields }) => fields.map(([name]) => name)))].map(fieldName);
  if (!names.some(marksCase)) throw badCase(placeOf(0), `No case has an "input" or an "expected". ${HOW_TO_MARK}`);
  const hasInput = names.some(isInput);
  const cases = rows.map((row, index) => toCase(row, hasInput, placeOf(index)));
  return checkCases(host, workflow, cases, placeOf);
}
