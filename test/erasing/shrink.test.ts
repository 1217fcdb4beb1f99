import { existsSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { shrinkStore } from "troupe";
import { expect, test } from "vitest";
import { line, node, pass } from "../support/graphs.ts";
import { cli } from "../support/processes.ts";
import { newStore } from "../support/stores.ts";

const echo = line(pass("echo"));
const asking = line(node("asking", (_, ctx) => ctx.ask("Go on?")));

async function storeWithFreeSpace(commits) {
  const store = newStore("embedded");
  const troupe = await store.client();
  await (await troupe.start(echo, Buffer.alloc(3_000_000, "x"), { id: "large" })).output();
  await (await troupe.start(asking, 0, { id: "waiting" })).settled();
  await troupe.run("large").erase();
  for (let count = 0; count < commits; count++)
    await troupe.permit(`one commit ${count}`, { capacity: 1, ttlMs: 1000 });
  return { store, troupe, size: () => statSync(join(store.options.data, "store.mdb")).size };
}

test.each([0, 1])("a store shrinks to what it holds, and its runs go on (%i more commits)", async (commits) => {
  const { store, troupe, size } = await storeWithFreeSpace(commits);
  await troupe.close();
  const before = size();
  const { code, stdout } = await cli(["shrink", "--json", ...store.flags]);
  expect([code, JSON.parse(stdout)]).toEqual([0, { before, after: size() }]);
  expect([before > 3_000_000, size() < 200_000]).toEqual([true, true]);

  const again = await store.node(asking);
  await again.run("waiting").answer("q1", "yes");
  expect(await again.run("waiting").output()).toBe("yes");
  await again.run("waiting").erase();
});

test("a store that is open anywhere does not shrink", async () => {
  const { store, troupe, size } = await storeWithFreeSpace(0);
  const refusal = await cli(["shrink", ...store.flags]);
  expect([refusal.code, refusal.stderr]).toEqual([2, expect.stringContaining("no other process has it open")]);
  await expect(shrinkStore(store.options.data)).rejects.toMatchObject({ code: "STORE_IN_USE" });
  expect(size()).toBeGreaterThan(3_000_000);
  expect((await troupe.run("waiting").status()).status).toBe("waiting");
});

test("opening a store stops a shrink, and removes the copy that one has left", async () => {
  const store = newStore("embedded");
  await (await store.client()).close();
  const copy = join(store.options.data, "store.mdb-shrunk");
  writeFileSync(copy, "half a copy");
  await store.client();
  expect(existsSync(copy)).toBe(false);
});

test("only an embedded store that exists can shrink", async () => {
  await expect(shrinkStore(newStore("embedded").options.data)).rejects.toMatchObject({ code: "FILE_NOT_FOUND" });
  expect((await cli(["shrink", ...newStore("nats").flags])).stderr).toContain("Only an embedded store");
});
