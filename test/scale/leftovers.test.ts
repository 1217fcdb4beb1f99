import { executor, workflow } from "troupe";
import { describe, expect, test } from "vitest";
import { openBackend } from "../support/backends.ts";
import { tracesIn } from "../support/storage.ts";
import { BACKENDS, newStore, shortenLease } from "../support/stores.ts";

const alone = (options) =>
  workflow("alone")
    .start(executor({ id: "alone", execute: (name) => name, ...options }))
    .build();
const key = (name) => name;

describe.each(BACKENDS)("on %s", (backend) => {
  test("a queued run that is pruned or erased leaves the backlog", async () => {
    const store = newStore(backend);
    const [troupe, { commands }] = [await store.client(), await openBackend(store.options)];
    const queue = (id) => troupe.start(alone(), 1, { id, detach: true, tenant: id });
    const [pruned, erased] = [await queue("pruned"), await queue("erased"), await queue("kept")];
    await pruned.cancel();
    expect(await commands.lanes()).toHaveLength(3);
    await troupe.prune({ status: "cancelled" });
    expect(await commands.lanes()).toHaveLength(2);
    await erased.erase();
    expect(await commands.lanes()).toHaveLength(1);
    await troupe.host(alone());
    expect(await troupe.run("kept").output()).toBe(1);
  });

  test("a key's record goes once its limit has no use for it", async () => {
    shortenLease();
    const store = newStore(backend);
    const { registers } = await openBackend(store.options);
    const graph = alone({ concurrency: { count: 1, key }, rate: { count: 5, perMs: 3_600_000, key } });
    const troupe = await store.node(graph);
    for (const name of ["ann", "bob", "cy"]) await (await troupe.start(graph, name)).output();
    await expect.poll(() => registers.names("limit-")).toHaveLength(3);
    await troupe.prune();
    expect(await registers.names("limit-")).toHaveLength(3);
  });

  test("a rate's record that outlasts its node goes with the next prune", async () => {
    const store = newStore(backend);
    const { registers } = await openBackend(store.options);
    const graph = alone({ rate: { count: 5, perMs: 300, key } });
    const troupe = await store.node(graph);
    await (await troupe.start(graph, "ann")).output();
    await troupe.close();
    const client = await store.client();
    await expect.poll(() => client.prune().then(() => registers.names("limit-"))).toEqual([]);
  });
});

test("embedded, a run that has left the backlog out of turn leaves no trace there", async () => {
  const store = newStore("embedded");
  const troupe = await store.client();
  const graph = alone();
  const run = await troupe.start(graph, 1, { id: "ann-run", detach: true, tenant: "ann" });
  const { commands } = await openBackend(store.options);
  const [lane] = await commands.lanes();
  await troupe.host(graph);
  await run.output();
  await troupe.close();
  // As after a crash, or a signal that overtook its start.
  await commands.setAside({ ...lane, run: run.id });
  await (await store.client()).run(run.id).erase();
  expect(tracesIn(store.options.data, ["ann-run"])).toEqual([]);
});
