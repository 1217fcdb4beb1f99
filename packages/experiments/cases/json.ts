import { isPlain, messageOf } from "#core";
import { blankJsonExtras, parseJson, positionIn } from "#io";
import { badCase } from "./case.ts";
import type { Row } from "./fields.ts";

/** A string, a bracket, or a run of anything else but commas and blanks. A string ends with its line at the latest. */
const TOKEN = /"[^"\\\r\n]*(?:\\.[^"\\\r\n]*)*"?|[[\]{}]|[^\s,"[\]{}]+/g;

/** A list, bare or as the field `cases` of an object. */
const LIST = /^\s*(?:\[|\{\s*"cases"\s*:\s*\[)/;

interface Span {
  start: number;
  end: number;
}

/** Where each value stands, so that a fault has a line whichever way the file is laid out. A stray `]` is a span too. */
function* valuesIn(text: string, from: number): Generator<Span> {
  const tokens = new RegExp(TOKEN);
  tokens.lastIndex = from;
  let [start, depth] = [from, 0];
  for (let found = tokens.exec(text); found; found = tokens.exec(text)) {
    if (depth === 0) start = found.index;
    if (found[0] === "[" || found[0] === "{") depth++;
    else if (found[0] === "]" || found[0] === "}") depth = Math.max(0, depth - 1);
    if (depth === 0) yield { start, end: tokens.lastIndex };
  }
  if (depth > 0) yield { start, end: text.length };
}

function explain(error: unknown, json: string, line: number): [line: number, problem: string] {
  const [, problem = "", position] = /^(.*?)(?: in JSON)?(?: at position (\d+).*|, (?:\.\.\.)?".*)?$/s.exec(
    messageOf(error),
  ) as (string | undefined)[];
  const hint = /^\{\s*[“”']/.test(json) ? ' Names and texts need straight double quotes (").' : "";
  // A parser notices a missing bracket or comma only at the next value, so the case's own line is named as well.
  const at = line + (position === undefined ? 0 : positionIn(json, Number(position)).line - 1);
  return [
    at,
    `This is not valid JSON${at > line ? `, in the case that begins at line ${line}` : ""}: ${problem}.${hint}`,
  ];
}

/** Reads JSON Lines, or a JSON list. Either may have comments and last commas. */
export function readJsonRows(written: string, file: string): Row[] {
  const text = blankJsonExtras(written);
  const opening = LIST.exec(text)?.[0] ?? "";
  const rows: Row[] = [];
  let [line, counted] = [1, 0];
  for (const { start, end } of valuesIn(text, opening.length)) {
    line += positionIn(text.slice(counted, start), start - counted).line - 1;
    counted = start;
    const json = text.slice(start, end);
    if (opening && json === "]") {
      if (text.slice(end).trim() === (opening.includes("{") ? "}" : "")) return rows;
      throw badCase(`${file}:${line}`, "The list of cases ends here, but the file goes on.");
    }
    let value: unknown;
    try {
      value = parseJson(json);
    } catch (error) {
      const [at, problem] = explain(error, json, line);
      throw badCase(`${file}:${at}`, problem, error);
    }
    if (isPlain(value)) rows.push({ line, fields: Object.entries(value) });
    else throw badCase(`${file}:${line}`, 'A case is an object, such as { "input": "…", "expected": "…" }.');
  }
  if (opening) throw badCase(`${file}:${line}`, "The list of cases is never closed. The file may have been cut short.");
  return rows;
}
