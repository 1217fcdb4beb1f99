// The lint rules that keep the formats removable. `npm run lint` applies them to the source.
import { readdirSync } from "node:fs";
import { ESLint } from "eslint";
import tseslint from "typescript-eslint";
import { expect, test } from "vitest";
import { ROOT } from "../support/processes.ts";

const eslint = new ESLint({
  cwd: ROOT,
  // These rules need no types, and the files are made up.
  overrideConfig: tseslint.configs.disableTypeChecked,
  ruleFilter: ({ ruleId }) => ruleId.startsWith("no-restricted-"),
});

async function faultsOf(filePath, code) {
  const [{ messages }] = await eslint.lintText(code, { filePath });
  return messages.map(({ message }) => message);
}

const IMPORTS = [
  'import { one } from "#formats/some";',
  'import type { One } from "#formats/some/extension";',
  'export * from "#formats/some/cli";',
  'await import("#formats/some");',
];
const CASES = ['name === "flow";', "runTeam();", "`composition.${step}`;", "env.ENGINE_SECRET;", "isEdgeFile(file);"];

test.each([
  "actors/adapters/a.ts",
  "packages/core/run/a.ts",
  "packages/host/a.ts",
  "packages/cli/commands/a.ts",
  "packages/server/a.ts",
  "packages/console/run/a.tsx",
])("%s may neither import a format nor have a case for one", async (file) => {
  for (const code of IMPORTS) expect(await faultsOf(file, code), code).toEqual([expect.stringContaining("may import")]);
  for (const code of CASES) expect(await faultsOf(file, code), code).toEqual([expect.stringContaining("no case for")]);
  expect(await faultsOf(file, 'import "../../formats/some/index.ts";')).toEqual([expect.stringContaining("#name")]);
});

test("no folder of packages/formats may import a format", async () => {
  for (const name of readdirSync(`${ROOT}packages/formats`)) {
    for (const code of [...IMPORTS, 'import "../some/index.ts";'])
      expect(await faultsOf(`packages/formats/${name}/a.ts`, code), `${name}: ${code}`).toHaveLength(1);
  }
});

test("packages/troupe may do both", async () => {
  expect(await faultsOf("packages/troupe/a.ts", [...IMPORTS, ...CASES].join("\n"))).toEqual([]);
});
