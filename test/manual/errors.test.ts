import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { ROOT } from "../support/processes.ts";
import { PAGES, read } from "./pages.ts";

const CODE = /(?<=["`])[A-Z][A-Z_]+(?=["`])/g;
/** The shared codes are in such tables in errors.md, and those of a file format on its own page. */
const TABLE = /^\| Code +\| Cause +\| Remedy +\|\n(?:\|.*\n)+/gm;
const DECLARATION = /type ErrorCode =[^;]+;/g;
/** A call that makes an error, up to its message; or a field or a default that is named `code`. */
const RAISED = /\b(?:new (?:TroupeError|Fault|Refused)|fault|refusal)\((?:[^"`()]|"[A-Z_]+")*|\bcode(?::| =) "\w+"/g;

const source = ["packages", "actors"]
  .flatMap((folder) => readdirSync(ROOT + folder, { recursive: true }).map((name) => `${folder}/${name}`))
  .filter((file) => /(?<!\.test)\.tsx?$/.test(file))
  .map(read)
  .join("\n");
const codesIn = (texts) => texts.join("\n").match(CODE);

const rowsOf = (page) =>
  (read(page).match(TABLE) ?? [])
    .flatMap((table) => table.trimEnd().split("\n").slice(2))
    .map((line) => line.split("|").slice(1, -1));
const listedOn = (page) => codesIn(rowsOf(page).map(([codes]) => codes)) ?? [];

const rows = PAGES.flatMap(rowsOf);
const listed = PAGES.flatMap(listedOn);
const uses = source.replace(DECLARATION, "");
const isUsed = (code) => uses.includes(`"${code}"`);

test("every code that the source uses is in the manual", () => {
  const codes = new Set([...codesIn(source.match(DECLARATION)).filter(isUsed), ...codesIn(source.match(RAISED))]);
  expect([...codes].filter((code) => !listed.includes(code))).toEqual([]);
  // These are raised without being declared, so finding them shows that the search still works.
  expect([...codes]).toEqual(expect.arrayContaining(["FOREIGN_HOST", "OUTPUT_FAILED", "UNREACHABLE"]));
});

test("every code in the manual is used in the source", () => {
  expect(listed.filter((code) => !isUsed(code))).toEqual([]);
});

test("each code stands once, with a cause and a remedy", () => {
  // Two formats may both list a code, since either must be complete without the other.
  for (const page of PAGES.filter((each) => each !== "docs/errors.md")) {
    const codes = [...listedOn("docs/errors.md"), ...listedOn(page)];
    const repeated = codes.filter((code, index) => codes.indexOf(code) !== index);
    expect(repeated, page).toEqual([]);
  }
  expect(rows.filter((cells) => cells.filter((cell) => cell.trim()).length !== 3)).toEqual([]);
});
