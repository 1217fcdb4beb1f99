import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { withImports } from "../../packages/host/files/imported-files.ts";
import { freshCli, ROOT, start } from "../support/processes.ts";
import { flowGiving, project, writeFiles } from "./support.ts";

/** Loads and runs each file in one process, as starting the compiler is what costs. Gives outputs and errors by file. */
async function outcomesOf(folder, files) {
  const script = `import { load, open } from "troupe";
    const [troupe, outcomes] = [await open({ data: ":memory:" }), {}];
    for (const file of ${JSON.stringify(files)}) {
      const run = async () => (await troupe.start(await load(${JSON.stringify(folder)} + "/" + file))).output();
      outcomes[file] = await run().catch((error) => error.code + ": " + error.message);
    }
    console.log(JSON.stringify(outcomes));
    await troupe.close();`;
  const { stdout, stderr } = await start(process.execPath, ["--input-type=module", "-e", script], { cwd: ROOT }).exited;
  expect(stderr).toBe("");
  return JSON.parse(stdout);
}

test("each file's imports follow its own tsconfig.json, also in a thread and through pnpm's links", async () => {
  const store = "node_modules/.pnpm/config@1.0.0/node_modules/config";
  const cwd = project({
    [`${store}/package.json`]: { name: "config" },
    [`${store}/tsconfig.json`]: { compilerOptions: { paths: { "@/*": ["${configDir}/src/*"] } } },
    // As published packages are: its tsconfig.json extends something that is not installed.
    "node_modules/library/package.json": { name: "library", main: "index.js" },
    "node_modules/library/tsconfig.json": { extends: "@missing/tsconfig" },
    "node_modules/library/index.js": 'export const library = "library";',
    "app/tsconfig.json": '\uFEFF{\r\n  // The team\'s own.\r\n  "extends": "config/tsconfig.json",\r\n}',
    "app/src/name.ts": 'export const name: string = "app";',
    "app/src/flow.ts": flowGiving('[name, shared, library, (await import("@/name")).name, isMainThread]', {
      cpu: true,
      head: `import { isMainThread } from "node:worker_threads";
        import { name } from "@/name.js";
        import { library } from "library";
        import { shared } from "../../shared/index.ts";`,
    }),
    "shared/tsconfig.json": { compilerOptions: { baseUrl: "lib", paths: { "@/*": ["own/*"] } } },
    "shared/index.ts": 'import { name } from "@/name"; import { base } from "base"; export const shared = name + base;',
    "shared/lib/own/name.ts": 'export const name = "shared";',
    "shared/lib/base/index.ts": 'export const base = "!";',
  });
  mkdirSync(join(cwd, "app/node_modules"));
  symlinkSync(join(cwd, store), join(cwd, "app/node_modules/config"));

  const { stdout, stderr } = await freshCli(["run", "app/src/flow.ts", "--json"], { cwd });
  expect(JSON.parse(stdout), stderr).toMatchObject({ output: ["app", "shared!", "library", "app", false] });
  // A sweep tells by these files whether the code has been edited.
  expect(withImports([join(cwd, "app/src/flow.ts")])).toContain(join(cwd, "shared/lib/own/name.ts"));
});

test(
  "decorators, class fields, JSX and unused imports do what the settings say, also once those change",
  { tags: "slow" },
  async () => {
    const fields = flowGiving("Object.keys(new Box())", { head: "class Box { size?: number; }" });
    const jsx = flowGiving("<b>hi</b>", { head: "const h = (tag, _, text) => `h ${tag} ${text}`;" });
    const folder = project({
      "fields/tsconfig.json": { compilerOptions: { target: "es2022" } },
      "fields/flow.ts": fields,
      "old/tsconfig.json": { compilerOptions: { target: "es2020" } },
      "old/flow.ts": fields,
      "standard/tsconfig.json": {},
      "standard/flow.ts": flowGiving("new Box().size", {
        head: "const named = (_, { kind, name }) => () => `${kind} ${name}`; class Box { @named size = 1; }",
      }),
      "legacy/tsconfig.json": { compilerOptions: { experimentalDecorators: true, emitDecoratorMetadata: true } },
      "legacy/flow.ts": flowGiving("[seen, new Box().size]", {
        head: `const seen = [];
        Reflect.metadata = (key, type) => () => void seen.push(key, type.name);
        const column = (_, name) => void seen.push(name);
        class Box { @column size: number = 1; }`,
      }),
      "classic/tsconfig.json": { compilerOptions: { jsx: "react", jsxFactory: "h" } },
      "classic/flow.tsx": jsx,
      "automatic/tsconfig.json": { compilerOptions: { jsx: "preserve", jsxImportSource: "ui" } },
      "automatic/flow.jsx": jsx,
      "automatic/node_modules/ui/jsx-runtime.js": "exports.jsx = (tag, { children }) => `ui ${tag} ${children}`;",
      "verbatim/tsconfig.json": { compilerOptions: { verbatimModuleSyntax: true } },
      "verbatim/effect.ts": "export const unused = (globalThis.loaded = true);",
      "verbatim/flow.ts": flowGiving("globalThis.loaded", { head: 'import { unused } from "./effect.ts";' }),
      "plain/tsconfig.json": { compilerOptions: { paths: { "#lib": ["./lib.ts"] } } },
      "plain/package.json": { type: "module" },
      "plain/lib.ts": "export const n: number = 3;",
      "plain/flow.mjs": flowGiving("n", { head: 'import { n } from "#lib";' }),
      "lines/tsconfig.json": {},
      "lines/flow.ts": flowGiving(String.raw`new Box().where().match(/flow\.ts:\d+/)[0]`, {
        head: "interface Shape {\n  size: number;\n}\n\nclass Box {\n  @(() => {})\n  where() {\n\n    return Error().stack;\n  }\n}",
      }),
      "typo/tsconfig.json": {},
      "typo/flow.ts": "class Box {}\nconst = 1;",
      "orphan/tsconfig.json": { extends: "./gone.json" },
      "orphan/flow.ts": flowGiving("1"),
    });
    const expected = {
      "fields/flow.ts": ["size"],
      "old/flow.ts": [],
      "standard/flow.ts": "field size",
      "legacy/flow.ts": [["design:type", "Number", "size"], 1],
      "classic/flow.tsx": "h b hi",
      "automatic/flow.jsx": "ui b hi",
      "verbatim/flow.ts": true,
      "plain/flow.mjs": 3,
      "lines/flow.ts": "flow.ts:10",
      "typo/flow.ts": expect.stringMatching(/^INVALID_MODULE: .*Variable declaration expected.*typo\/flow\.ts:2:7$/),
      "orphan/flow.ts": expect.stringMatching(/^INVALID_MODULE: .*orphan\/tsconfig\.json cannot be read: .*gone\.json/),
    };
    expect(await outcomesOf(folder, Object.keys(expected))).toEqual(expected);

    writeFiles(folder, { "fields/tsconfig.json": { compilerOptions: { useDefineForClassFields: false } } });
    expect(await outcomesOf(folder, ["fields/flow.ts"])).toEqual({ "fields/flow.ts": [] });
  },
);
