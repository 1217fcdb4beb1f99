import { randomBytes } from "node:crypto";
import { workflow } from "troupe";
import { describe, expect, test } from "vitest";
import { line, node, pass } from "../support/graphs.ts";
import { storedBytes } from "../support/storage.ts";
import { BACKENDS, newStore } from "../support/stores.ts";

describe.each(BACKENDS)("pruning, %s", (backend) => {
  test(
    "a paused run frees its history and large values, and resumes with the same state",
    { tags: "slow" },
    async () => {
      async function count(n, ctx) {
        const data = await ctx.step("make", () => randomBytes(n % 25 === 0 ? 300_000 : 5000));
        ctx.state.firsts.push(data[0]);
        if (n === 50) ctx.state.kept = data;
        return n < 100 ? n + 1 : ctx.receive("go").then(() => ctx.output({ ...ctx.state, data }));
      }
      const counter = node("counter", count, { state: () => ({ firsts: [] }) });
      const graph = workflow("w").start(counter).edge(counter, counter).build();
      const store = newStore(backend);
      const first = await store.node(graph);
      const started = await first.start(graph, 1, { id: "r" });
      await started.settled();
      await started.pause();
      await first.close();

      const client = await store.client();
      const [state, bytes, history] = [
        await client.run("r").state(),
        await storedBytes(store.options),
        await client.run("r").history(),
      ];
      expect(await client.prune({ status: "paused" })).toEqual({ removed: [], trimmed: ["r"], kept: [] });
      expect([bytes > 1_900_000, (await storedBytes(store.options)) < 950_000]).toEqual([true, true]);
      expect(await client.run("r").state()).toEqual(state);
      await expect(client.run("r").fork({ at: 5 })).rejects.toMatchObject({ code: "RUN_PRUNED" });

      const run = (await store.node(graph)).run("r");
      await run.resume();
      await run.signal("go");
      const { firsts, kept, data } = await run.output();
      expect([firsts.slice(0, -1), kept.equals(state.kept), data.length]).toEqual([state.firsts, true, 300_000]);
      expect((await run.history()).at(-1).seq).toBeGreaterThan(history.at(-1).seq);
      expect((await run.history()).map(({ type }) => type)).toContain("run.resumed");
    },
  );

  test("an ended run leaves only a tombstone, which keeps it from starting again", async () => {
    let handled = 0;
    const graph = line(
      node("big", (_, ctx) => (handled++, ctx.callEach(pass("same"), Array(30).fill(randomBytes(100_000))))),
      node("size", () => randomBytes(200_000)),
    );
    const store = newStore(backend);
    const troupe = await store.node(graph);
    await (await troupe.start(graph, 1, { id: "r" })).result();
    await troupe.close();

    const again = await store.node(graph);
    expect((await again.prune({ olderThanMs: 0 })).removed).toEqual(["r"]);
    // Beside the tombstone there is the list of the nodes that the store has known.
    expect(await storedBytes(store.options)).toBeLessThan(2000);
    expect([await again.runs(), await again.prune({ olderThanMs: 0 })]).toEqual([
      [],
      { removed: [], trimmed: [], kept: [] },
    ]);
    const run = await again.start(graph, 1, { id: "r" });
    expect(await run.result()).toMatchObject({ status: "done", pruned: true, outputs: [] });
    await expect(run.output()).rejects.toMatchObject({ code: "RUN_PRUNED" });
    expect(handled).toBe(1);
  });

  test("goes by age, status and workflow, and keeps what a fork needs", async () => {
    const [good, bad] = [line(pass("good")), line(node("bad", () => Promise.reject(new Error("no"))))];
    const troupe = await newStore(backend).node([good, bad]);
    const parent = await troupe.start(good, 1, { id: "parent" });
    await Promise.all([parent.result(), (await troupe.start(bad, 1, { id: "failed" })).result()]);
    const between = Date.now();
    await expect.poll(Date.now).toBeGreaterThan(between + 1000);
    await (await parent.fork({ at: 2, id: "fork" })).result();

    const plan = (options) => troupe.prune({ ...options, dryRun: true });
    expect((await plan({ status: "failed" })).removed).toEqual(["failed"]);
    expect((await plan({ workflow: good })).removed).toEqual(["fork", "parent"]);
    const olderThanMs = Date.now() - between - 1;
    expect(await troupe.prune({ olderThanMs })).toMatchObject({ removed: ["failed"], kept: [{ id: "parent" }] });
    expect(await troupe.run("fork").output()).toBe(1);
  });
});
