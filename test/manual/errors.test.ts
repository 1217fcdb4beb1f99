import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { ROOT } from "../support/processes.ts";
import { read } from "./pages.ts";

const CODE = /(?<=["`])[A-Z][A-Z_]+(?=["`])/g;
const DECLARATION = /type ErrorCode =[^;]+;/g;
/** A call that makes an error, up to its message; or a field or a default that is named `code`. */
const RAISED = /\b(?:new (?:TroupeError|Fault|Refused)|fault|refusal)\((?:[^"`()]|"[A-Z_]+")*|\bcode(?::| =) "\w+"/g;

const source = ["packages", "actors"]
  .flatMap((folder) => readdirSync(ROOT + folder, { recursive: true }).map((name) => `${folder}/${name}`))
  .filter((file) => /(?<!\.test)\.tsx?$/.test(file))
  .map(read)
  .join("\n");
const codesIn = (texts) => texts.join("\n").match(CODE);

const rows = read("docs/errors.md")
  .split("\n")
  .filter((line) => /^\| `[A-Z]/.test(line))
  .map((line) => line.split("|").slice(1, -1));
const listed = codesIn(rows.map(([codes]) => codes));

test("every code that the source declares or raises is on the page", () => {
  const codes = new Set([...codesIn(source.match(DECLARATION)), ...codesIn(source.match(RAISED))]);
  expect([...codes].filter((code) => !listed.includes(code))).toEqual([]);
  // These are raised without being declared, so finding them shows that the search still works.
  expect([...codes]).toEqual(expect.arrayContaining(["FOREIGN_HOST", "OUTPUT_FAILED", "UNREACHABLE"]));
});

test("every code on the page is used in the source", () => {
  const uses = source.replace(DECLARATION, "");
  expect(listed.filter((code) => !uses.includes(`"${code}"`))).toEqual([]);
});

test("each code stands once, with a cause and a remedy", () => {
  expect(listed.filter((code, index) => listed.indexOf(code) !== index)).toEqual([]);
  expect(rows.filter((cells) => cells.filter((cell) => cell.trim()).length !== 3)).toEqual([]);
});
