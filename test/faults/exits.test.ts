import { join } from "node:path";
import { expect, test } from "vitest";
import { line, pass } from "../support/graphs.ts";
import { ROOT, start } from "../support/processes.ts";
import { newStore } from "../support/stores.ts";

const FIXTURE = join(ROOT, "test/fixtures/exiting.mjs");

test.each([
  ["exit", 7],
  ["throw", 1],
])(
  "a process ends in the middle of a commit, and leaves the store to others: %s",
  { tags: "slow" },
  async (way, code) => {
    const store = newStore("embedded");
    const graph = line(pass("a"));
    const troupe = await store.node(graph);
    for (let count = 0; count < 3; count++) {
      const ended = await start(process.execPath, [FIXTURE, store.options.data, way]).exited;
      expect(ended).toMatchObject({ code, stdout: "working\nexit listener\n" });
      expect(await (await troupe.start(graph, count)).output()).toBe(count);
    }
  },
);

test("a process ends although another keeps the store's lock for good", { tags: "slow" }, async () => {
  const store = newStore("embedded");
  await store.node(line(pass("a")));
  const worker = start(process.execPath, [FIXTURE, store.options.data, "when told"]);
  await worker.printed("working");
  const hold = `require("lmdb").open({ path: process.argv[1], overlappingSync: false }).transactionSync(() => {
    require("node:fs").writeSync(1, "holding");
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
  })`;
  await start(process.execPath, ["--eval", hold, join(store.options.data, "store.mdb")]).printed("holding");

  expect((await worker.kill("SIGUSR2")).stdout).toBe("working\nexit listener\n");
});
