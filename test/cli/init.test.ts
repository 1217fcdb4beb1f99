import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { cli } from "../support/processes.ts";
import { folderWith } from "./support.ts";

const GREETINGS = "Hello, Ada! Hello, Grace!\n";

test("init overwrites nothing", async () => {
  const cwd = folderWith({ "workflow.test.mjs": "mine" });
  expect(await cli(["init"], { cwd })).toMatchObject({ code: 2, stderr: expect.stringMatching(/^FILE_EXISTS: /) });
  expect(readdirSync(cwd)).toEqual(["workflow.test.mjs"]);
  expect(readFileSync(join(cwd, "workflow.test.mjs"), "utf8")).toBe("mine");
});

test("beside a CommonJS project's own tsconfig, the starter is an ES module by its name", async () => {
  const cwd = folderWith({ "tsconfig.json": "{}", "package.json": "{}" });
  expect(JSON.parse((await cli(["init", "--json"], { cwd })).stdout).files).toEqual([
    "workflow.mts",
    "workflow.test.mjs",
  ]);
  expect((await cli(["run"], { cwd })).stdout).toBe(GREETINGS);
  expect(readFileSync(join(cwd, "tsconfig.json"), "utf8")).toBe("{}");
});
