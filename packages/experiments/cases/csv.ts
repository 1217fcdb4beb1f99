import { CsvError, type Options, parse } from "csv-parse/sync";
import { type JsonSchema, isPlain, quote } from "#core";
import { parseJson } from "#io";
import { badCase } from "./case.ts";
import { fieldName, HOW_TO_MARK, inputFieldOf, isInput, marksCase, type Row } from "./fields.ts";

const DELIMITERS = [",", ";", "\t", "|"];
/** How far down the heading may stand, below a title or Excel's `sep=` line. */
const MOST_LINES_ABOVE = 20;

const OPTIONS: Options = { record_delimiter: "\n", relax_column_count: true, relax_quotes: true, trim: true };

function namesIn(line: string, delimiter: string): string[] {
  try {
    return (parse(line, { ...OPTIONS, delimiter })[0] ?? []).map(fieldName);
  } catch {
    return [];
  }
}

/** The first line that names an input or an expected value, and the delimiter that gives it the most columns. */
function findHeading(text: string, file: string): { offset: number; line: number; delimiter: string } {
  let offset = 0;
  for (const [index, line] of text.split("\n", MOST_LINES_ABOVE + 1).entries()) {
    const [found] = DELIMITERS.map((delimiter) => ({ delimiter, names: namesIn(line, delimiter) }))
      .filter(({ names }) => names.some(marksCase))
      .sort((a, b) => b.names.length - a.names.length);
    if (found) return { offset, line: index + 1, delimiter: found.delimiter };
    offset += line.length + 1;
  }
  throw badCase(`${file}:1`, `No heading names a column "input" or "expected". ${HOW_TO_MARK}`);
}

function recordsOf(text: string, file: string): { line: number; cells: string[] }[] {
  const heading = findHeading(text, file);
  const records: { line: number; cells: string[] }[] = [];
  let { line } = heading;
  const keep = (cells: string[], { lines }: { lines: number }) => {
    if (cells.some((cell) => cell !== "")) records.push({ line, cells });
    line = heading.line + lines;
    return null;
  };
  try {
    parse(text.slice(heading.offset), { ...OPTIONS, delimiter: heading.delimiter, on_record: keep });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const problem = error.code === "CSV_QUOTE_NOT_CLOSED" ? "is never closed" : "has text after it";
    throw badCase(`${file}:${line}`, `A quoted cell in this row ${problem}. Inside one, write a quote as "".`, error);
  }
  return records;
}

/** Whether the schema is sure not to take text. */
function refusesText(schema: unknown): boolean {
  if (!isPlain(schema)) return false;
  const choices = schema.anyOf ?? schema.oneOf;
  if (Array.isArray(choices)) return choices.every(refusesText);
  return schema.type !== undefined && ![schema.type].flat().includes("string");
}

/** Excel writes TRUE and FALSE. */
function asJson(cell: string, column: string, place: string): unknown {
  try {
    return parseJson(/^(true|false)$/i.test(cell) ? cell.toLowerCase() : cell);
  } catch (error) {
    const problem = `The workflow takes no text as ${quote(column)}, and ${quote(cell.slice(0, 60))} is not JSON`;
    throw badCase(place, `${problem}, such as 1234.5, true or {"a": 1}.`, error);
  }
}

/** A cell is text, so that `007` stays as it is, unless the schema of the workflow's `input` takes none there. */
export function readCsvRows(written: string, file: string, input: JsonSchema | undefined): Row[] {
  const [heading, ...records] = recordsOf(written.replace(/\r\n?/g, "\n"), file);
  const names = heading?.cells.map(fieldName) ?? [];
  const hasInput = names.some(isInput);
  const properties = new Map(Object.entries(isPlain(input?.properties) ? input.properties : {}));
  const columns = names.map((name) => {
    const field = inputFieldOf(name, hasInput);
    const isJson = field !== undefined && refusesText(field === "" ? input : properties.get(field));
    // An empty cell leaves a value out, but for a text in an input that has others.
    return { name, isJson, keepsEmpty: Boolean(field) && !isJson };
  });

  // Files that were joined have the heading again.
  const isHeading = (cells: string[]) => String(cells.map(fieldName)) === String(names);
  return records
    .filter(({ cells }) => !isHeading(cells))
    .map(({ line, cells }) => {
      const place = `${file}:${line}`;
      const stray = cells.findIndex((cell, index) => cell !== "" && !names[index]);
      if (stray >= 0)
        throw badCase(place, `Cell ${stray + 1} has no heading. Put quotes around a text that holds the delimiter.`);
      const fields = columns.flatMap(({ name, isJson, keepsEmpty }, index): Row["fields"] => {
        const cell = cells[index] ?? "";
        if (name === "" || (cell === "" && !keepsEmpty)) return [];
        return [[name, isJson ? asJson(cell, name, place) : cell]];
      });
      return { line, fields };
    });
}
