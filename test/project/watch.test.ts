import { renameSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startCli } from "../support/processes.ts";
import { newStore } from "../support/stores.ts";
import { flowGiving, project, writeFiles } from "./support.ts";

test(
  "run --watch runs again at a change of whatever was loaded, and outlasts a mistake",
  { tags: "slow" },
  async () => {
    const aliasTo = (file) => ({ compilerOptions: { paths: { word: [file] } } });
    const cwd = project({
      "tsconfig.json": { extends: "./base.json" },
      "base.json": aliasTo("./one.mjs"),
      "one.mjs": 'export { word } from "./deep.mjs";',
      "deep.mjs": 'export const word = "first";',
      "data.json": { n: 1 },
      "workflow.ts": flowGiving("[word, data.n, process.env.MOOD].join()", {
        head: 'import { word } from "word"; import data from "./data.json";',
      }),
    });
    const watcher = startCli(["run", "--watch", "--data", ":memory:"], { cwd, env: { TROUPE_DOTENV: "" } });
    async function afterWriting(files, printed) {
      await expect.poll(() => watcher.output.stderr).toMatch(/Ctrl-C stops watching\.\n$/);
      writeFiles(cwd, files);
      await watcher.printed(printed);
    }
    await afterWriting({ "deep.mjs": 'export const word = "second";' }, "second,1,");
    await afterWriting({ "data.json": { n: 2 } }, "second,2,");
    await afterWriting({ ".env": "MOOD=glad" }, "second,2,glad");
    await afterWriting({ "base.json": aliasTo("./two.mjs") }, "INVALID_MODULE");
    await afterWriting({ "two.mjs": 'export const word = "third";' }, "third,2,glad");

    const { stdout } = await watcher.kill("SIGINT");
    expect(stdout.match(/\w+,\d,\w*/g)).toEqual([
      "first,1,",
      "second,1,",
      "second,2,",
      "second,2,glad",
      "third,2,glad",
    ]);
  },
);

test.for(["node", "console"])("%s --watch swaps its one node for a new one, which ends with it", async (command) => {
  const named = (name) => flowGiving("1").replace('"w"', `"${name}"`);
  const cwd = project({ "flow.mjs": named("before"), draft: named("after") });
  const store = newStore("embedded");
  const client = await store.client();
  const hosted = async () => (await client.nodes()).flatMap(({ workflows }) => workflows.map(({ name }) => name));

  const watcher = startCli([command, "flow.mjs", "--watch", "--http", "0", ...store.flags], { cwd });
  await expect.poll(hosted).toEqual(["before"]);
  // As editors save.
  renameSync(join(cwd, "draft"), join(cwd, "flow.mjs"));
  await expect.poll(hosted).toEqual(["after"]);
  await expect.poll(() => watcher.output.stderr).toMatch(/flow\.mjs has changed[^]* is ready/);

  const { code } = await watcher.kill(command === "node" ? "SIGTERM" : "SIGKILL");
  expect([code, await hosted()]).toEqual([command === "node" ? 0 : null, []]);
});
