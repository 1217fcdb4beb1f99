import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith, json } from "../cli/support.ts";
import { freshCli } from "../support/processes.ts";

test("a sweep starts afresh when a module that the workflow imports has changed", async () => {
  const cwd = folderWith({
    "word.mjs": `export default "old";`,
    "w.mjs": `import { executor, workflow } from "troupe";
      import word from "./word.mjs";
      export default workflow("w").start(executor({ id: "say", execute: () => word })).build();`,
  });
  await json(["run", "w.mjs", "--id", "base"], { cwd });
  const sweep = ["sweep", "base", "--at", "2", "--vary", "n=[1]", "--json"];
  const swept = async () => JSON.parse((await freshCli(sweep, { cwd })).stdout).variants[0].output;
  expect(await swept()).toBe("old");
  writeFileSync(join(cwd, "word.mjs"), `export default "new";`);
  expect(await swept()).toBe("new");
});
