// The package exports the names that the manual shows, and the types in their signatures.
import { readdirSync } from "node:fs";
import ts from "typescript";
import { expect, test } from "vitest";
import { isOurs, readExports } from "../compatibility/declarations.ts";
import { ROOT } from "../support/processes.ts";
import { blocksOf, PAGES, proseOf, read } from "./pages.ts";

const FORMATS = readdirSync(`${ROOT}packages/formats`).filter((name) => name !== "common");
const EXAMPLES = readdirSync(`${ROOT}examples`, { recursive: true }).filter((name) => /\.(ts|m?js)$/.test(name));
const FOR_CONTRIBUTORS = ["CONTRIBUTING.md", "docs/architecture.md"];

/** The code in the manual, by its file. */
const CODE = [
  ...PAGES.filter((page) => !FOR_CONTRIBUTORS.includes(page)).map((page) => [
    page,
    [...blocksOf(page).map(({ code }) => code), ...(proseOf(page).match(/`[^`\n]+`/g) ?? [])].join("\n"),
  ]),
  ...EXAMPLES.map((name) => [`examples/${name}`, read(`examples/${name}`)]),
];

const { entries, symbolAt } = readExports();
const EXPORTS = entries.flatMap(([, exports]) => exports);

/** Whether a page, an example or a declaration would go if its format were deleted. */
const isOfFormat = (path) =>
  path.endsWith("/troupe/formats.d.ts") ||
  FORMATS.some((name) => new RegExp(`(^docs|^examples|/packages/formats)/${name}[./]`).test(path));

const fileOf = ({ symbol }) => symbol.declarations[0].getSourceFile().fileName;

/** The names in a declaration, and in those that it extends or is another name for. */
function signatureOf(symbol, found = new Set(), opened = new Set([symbol])) {
  function visit(node, isPart) {
    const named = symbolAt(node);
    if (named?.declarations?.some(isOurs)) {
      found.add(named);
      if (
        isPart &&
        !opened.has(named) &&
        named.flags & (ts.SymbolFlags.Type | ts.SymbolFlags.Variable | ts.SymbolFlags.Function)
      )
        signatureOf(named, found, opened.add(named));
    }
    const isMember = ts.isTypeElement(node) || ts.isClassElement(node) || ts.isFunctionLike(node);
    ts.forEachChild(node, (child) => visit(child, isPart && !isMember));
  }
  for (const declaration of symbol.declarations) visit(declaration, true);
  return found;
}

/** The exports that this code does not show, and that are no type in the signature of one that it does. */
function unexplained(exports, code) {
  // Neither a comment's word nor a method's name is a use of an export.
  const text = code.map(([, each]) => each.replace(/(^|\s)\/\/.*|^ *\/\*\*[^]*?\*\//gm, "")).join("\n");
  const words = new Set(text.match(/(?<![\w.])\w+/g));
  const shown = exports.filter(({ name }) => words.has(name));
  const inSignatures = new Set(shown.flatMap(({ symbol }) => [...signatureOf(symbol)]));
  return exports
    .filter((each) => !shown.includes(each) && (each.isValue || !inSignatures.has(each.symbol)))
    .map(({ name }) => name);
}

test("each export is shown in the manual, or is a type in the signature of one that is", () => {
  expect(unexplained(EXPORTS, CODE)).toEqual([]);
});

test("that holds for the shared names without the formats and their pages", () => {
  const shared = EXPORTS.filter((each) => !isOfFormat(fileOf(each)));
  expect(
    unexplained(
      shared,
      CODE.filter(([file]) => !isOfFormat(file)),
    ),
  ).toEqual([]);
});

test("a name that is not shown is found", () => {
  const names = unexplained(EXPORTS, [["page.md", "executor({}); troupe.open(); // workflow"]]);
  expect(names).toEqual(expect.arrayContaining(["open", "workflow", "OpenOptions"]));
  for (const name of ["executor", "ExecutorOptions"]) expect(names).not.toContain(name);
});
