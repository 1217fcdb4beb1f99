import { expect, onTestFinished, test, vi } from "vitest";
import { latch, line, node } from "../support/graphs.ts";
import { rawNats } from "../support/storage.ts";
import { newStore } from "../support/stores.ts";

async function limit(store, kind, settings) {
  const { manager, stream } = await rawNats(store.options);
  await manager.streams.update(stream(kind), settings);
}

test("a client hears that the server refuses what another process saves for its run", async () => {
  const [began, limited] = [latch(), latch()];
  const graph = line(node("a", () => (began.open(), limited.opened).then(() => "x".repeat(20_000))));
  const store = newStore("nats");
  await store.node(graph, { logLevel: "silent" });
  const run = await (await store.client()).start(graph, 0);
  await began.opened;
  await limit(store, "JOURNAL", { max_msg_size: 10_000 });
  limited.open();
  await expect(run.result()).rejects.toMatchObject({ code: "VALUE_TOO_LARGE" });
});

test("a run that is stored but cannot be queued is named in the error, and can be resumed", async () => {
  const graph = line(node("a", () => "done"));
  const store = newStore("nats");
  const [host, troupe] = [await store.node(graph), await store.client()];
  await limit(store, "COMMANDS", { max_bytes: 1 });
  // The only node that has the code queues a run first, and so stores nothing.
  await expect(host.start(graph, 0)).rejects.toMatchObject({ code: "STORE_FULL" });
  expect(await troupe.runs()).toEqual([]);
  const { code, runId } = await troupe.start(graph, 0).catch((error) => error);
  await limit(store, "COMMANDS", { max_bytes: -1 });
  await troupe.run(runId).resume();
  expect([code, await troupe.run(runId).output()]).toEqual(["STORE_FULL", "done"]);
});

test.each(["resumed", "imported again"])(
  "a sleeping run whose import was cut short wakes once it is %s",
  async (way) => {
    const graph = line(node("a", (_, ctx) => ctx.sleep(3_600_000).then(() => "awake")));
    // It falls asleep an hour ago, so its sleep is over when it is imported.
    const real = Date.now;
    const clock = vi.spyOn(Date, "now").mockImplementation(() => real() - 3_600_000);
    onTestFinished(() => clock.mockRestore());
    const origin = await newStore("embedded").node(graph);
    const run = await origin.start(graph, 0);
    await expect.poll(async () => (await run.status()).status).toBe("waiting");
    const bytes = await run.export();
    await origin.close();
    clock.mockRestore();

    const store = newStore("nats");
    const troupe = await store.node(graph);
    await limit(store, "COMMANDS", { max_bytes: 1 });
    await expect(troupe.import(bytes)).rejects.toMatchObject({ code: "STORE_FULL" });
    await limit(store, "COMMANDS", { max_bytes: -1 });
    if (way === "resumed") await troupe.run(run.id).resume();
    else await expect(troupe.import(bytes)).rejects.toMatchObject({ code: "ID_CONFLICT" });
    expect(await troupe.run(run.id).output()).toBe("awake");
  },
);
