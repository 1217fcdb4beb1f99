import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join, relative } from "node:path";
import * as troupe from "troupe";
import ts from "typescript";
import { expect, test } from "vitest";
import { ROOT, start } from "../support/processes.ts";
import { temporaryFolder } from "../support/stores.ts";
import { blocksIn, blocksOf } from "./pages.ts";

/** The page whose blocks are one program. */
const GUIDE = "docs/langgraph.md";
const ASSUMED = `${ROOT}test/manual/assumed.ts`;

/** Keeps each line at its number in the page. */
const inPlace = (blocks) =>
  blocks.reduce((text, { line, code }) => text + "\n".repeat(line + 1 - text.split("\n").length) + code, "");

const guide = inPlace(blocksOf(GUIDE));

/** A fragment that imports nothing from Troupe may use all of it. */
function withImports(code) {
  if (code.includes('from "troupe"')) return code;
  const names = Object.keys(troupe).filter((name) => !code.includes(`const ${name} `));
  return `${code}\nimport { ${names.join(", ")} } from "troupe";`;
}

/** Compiles them as the files of a folder for each page, and gives every fault as `page:line: message`. */
function faultsOf(snippets) {
  const files = new Map(snippets.map((snippet) => [`${ROOT}${snippet.page}.snippets/${snippet.name}`, snippet]));
  const { config } = ts.readConfigFile(`${ROOT}tsconfig.json`, (path) => readFileSync(path, "utf8"));
  // Strict, as in the starter's own settings.
  const overrides = { noUncheckedIndexedAccess: false, declaration: false, allowJs: true, moduleDetection: "force" };
  const { options } = ts.convertCompilerOptionsFromJson({ ...config.compilerOptions, ...overrides }, ROOT);
  const host = {
    ...ts.createCompilerHost(options),
    fileExists: (path) => files.has(path) || ts.sys.fileExists(path),
    directoryExists: (path) => path.endsWith(".snippets") || ts.sys.directoryExists(path),
    getSourceFile: (path, version) =>
      ts.createSourceFile(path, files.get(path)?.text ?? ts.sys.readFile(path), version),
  };
  const roots = [ASSUMED, ...files.keys()];
  const program = ts.createProgram(roots, options, host);

  return roots.flatMap((path) => {
    const file = program.getSourceFile(path);
    const faults = [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)];
    return faults.map(({ start, messageText }) => {
      const line = file.getLineAndCharacterOfPosition(start).line + 1;
      return `${files.get(path)?.page ?? relative(ROOT, path)}:${line}: ${ts.flattenDiagnosticMessageText(messageText, " ")}`;
    });
  });
}

test("every snippet type-checks", { tags: "slow" }, () => {
  const snippets = blocksIn("ts", "js")
    .filter(({ page }) => page !== GUIDE)
    .map((block) => ({
      page: block.page,
      name: block.file ?? `${block.line}.${block.language}`,
      text: block.file ? inPlace([block]) : withImports(inPlace([block])),
    }));
  const wrong = { page: "wrong.md", name: "1.ts", text: withImports("executor({ id: 1, execute });") };

  expect(snippets.length).toBeGreaterThan(40);
  expect(faultsOf([...snippets, { page: GUIDE, name: "guide.ts", text: guide }, wrong])).toEqual([
    expect.stringMatching(/^wrong\.md:1: /),
  ]);
});

test("the guide for LangGraph's users prints what its comments say", async () => {
  const cwd = temporaryFolder();
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(ROOT, join(cwd, "node_modules/troupe"));
  symlinkSync(`${ROOT}node_modules/zod`, join(cwd, "node_modules/zod"));
  const input = ts.transpile(guide, { target: ts.ScriptTarget.ESNext });

  const { code, stdout, stderr } = await start(process.execPath, ["--input-type=module"], { cwd, input }).exited;
  expect(code, stderr).toBe(0);
  expect(stdout.trimEnd().split("\n")).toEqual(guide.match(/(?<=console\.log.*; \/\/ ).*/g));
});
