import { randomBytes } from "node:crypto";
import { workflow } from "troupe";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { RunStore } from "../../packages/runtime/store/run-store.ts";
import { openBackend } from "../support/backends.ts";
import { line, node, pass } from "../support/graphs.ts";
import { storedBytes } from "../support/storage.ts";
import { BACKENDS, newStore } from "../support/stores.ts";

const EVERYTHING = { olderThanMs: 0 };
const count = (length) => Array.from({ length }, (_, n) => n);
const large = randomBytes(200_000);

/** Its forks need its history and one of its large values. */
const order = line(
  node("quote", (_, ctx) => ctx.step("quote", () => large)),
  node("confirm", async (quote, ctx) => (await ctx.receive("go")) && quote.equals(large)),
);
async function finished(troupe, id) {
  const run = await troupe.start(order, 0, { id });
  const { seq } = await run.settled();
  await run.signal("go", true);
  await run.result();
  return { run, at: seq + 1 };
}
async function expectWhole(fork) {
  await fork.signal("go", true);
  expect([await fork.output(), (await fork.history())[0].type]).toEqual([true, "run.started"]);
}

describe.each(BACKENDS)("pruning and forks, %s", (backend) => {
  test("with no filter, pruning takes only what is 30 days old", async () => {
    const graph = line(pass("a"));
    const store = newStore(backend);
    const troupe = await store.node(graph);
    await (await troupe.start(graph, 1, { id: "r" })).result();
    const realNow = Date.now;
    const pruneAfter = async (days) => {
      const clock = vi.spyOn(Date, "now").mockImplementation(() => realNow() + days * 86_400_000);
      onTestFinished(() => clock.mockRestore());
      return (await troupe.prune().finally(() => clock.mockRestore())).removed;
    };
    expect([await pruneAfter(0), await pruneAfter(29), await pruneAfter(31)]).toEqual([[], [], ["r"]]);
  });

  test("a run goes with its forks and theirs, also when two prunes overlap", { tags: "slow" }, async () => {
    const store = newStore(backend);
    const troupe = await store.node(order);
    const { run, at } = await finished(troupe, "base");
    for (const n of count(6)) {
      const fork = await run.fork({ at, id: `fork${n}` });
      await expectWhole(fork);
      await expectWhole(await fork.fork({ at: at + 1 }));
    }
    await Promise.all([troupe.prune(EVERYTHING), (await store.client()).prune(EVERYTHING)]);
    await troupe.prune(EVERYTHING);
    expect([await troupe.runs(), await troupe.prune(EVERYTHING)]).toEqual([[], { removed: [], trimmed: [], kept: [] }]);
    expect(await storedBytes(store.options)).toBeLessThan(10_000);
  });

  test("a fork that overlaps a prune is refused or stays whole, and its parent goes when it does", async () => {
    const store = newStore(backend);
    const [troupe, other] = [await store.node(order), await store.client()];
    const forks = [];
    for (const n of count(6)) {
      const { run, at } = await finished(troupe, `r${n}`);
      let pruned = false;
      const pruning = other.prune({ status: "done" }).then(() => (pruned = true));
      // Each round begins to fork a little later in the prune.
      for (let turn = 0; turn < n * 2; turn++) await other.nodes();
      do {
        const fork = await run.fork({ at }).catch((error) => void expect(error.code).toBe("RUN_PRUNED"));
        if (fork) forks.push(fork);
      } while (!pruned && forks.length < 3 * n);
      await pruning;
    }
    for (const fork of forks) await expectWhole(fork);
    await troupe.prune(EVERYTHING);
    expect(await troupe.runs()).toEqual([]);
    expect(await storedBytes(store.options)).toBeLessThan(20_000);
  });

  test("forks whose parent was pruned under them count as pruned, or go on from their own checkpoints", async () => {
    const store = newStore(backend);
    const first = await store.node(order);
    const { run, at } = await finished(first, "base");
    await expectWhole(await run.fork({ at, id: "ended" }));
    await (await run.fork({ at, id: "waiting" })).settled();
    const busy = await run.fork({ at, id: "busy" });
    await busy.signal("other", randomBytes(50_000));
    await busy.signal("other");
    await first.close();

    // What pruning did in format 1.
    const ports = await openBackend(store.options);
    const runs = new RunStore(ports);
    const cursor = await runs.load("base");
    await runs.bury("base", cursor, true);
    await ports.journal.trim("base", cursor.position);

    const troupe = await store.client();
    expect(await troupe.run("ended").status()).toMatchObject({ id: "ended", status: "done", pruned: true });
    expect(await troupe.run("waiting").status()).toMatchObject({ id: "waiting", status: "failed", pruned: true });
    expect((await troupe.prune()).removed.sort()).toEqual(["ended", "waiting"]);
    expect((await troupe.runs()).map(({ id, status }) => `${id} ${status}`)).toEqual(["busy waiting"]);
    await troupe.run("busy").cancel();
    expect((await troupe.run("busy").history()).at(-1).type).toBe("run.cancelled");
    expect((await troupe.prune(EVERYTHING)).removed).toEqual(["busy"]);
  });

  test("a damaged run is listed as such, and keeps no other from being listed or pruned", async () => {
    const store = newStore(backend);
    const troupe = await store.node(order);
    await finished(troupe, "sound");
    await (await openBackend(store.options)).journal.append("broken", 0, Buffer.from("not a record"));
    expect((await troupe.runs()).map(({ id, damaged }) => [id, damaged])).toEqual([
      ["sound", undefined],
      ["broken", true],
    ]);
    expect(await troupe.prune(EVERYTHING)).toMatchObject({ removed: ["sound"], kept: [{ id: "broken" }] });
  });

  test("a fork outlives the trimming of an endless run, which goes on", { tags: "slow" }, async () => {
    async function turn(kept, ctx) {
      const next = await ctx.receive("go");
      return next === "stop" ? ctx.output(kept.equals(large)) : next;
    }
    const loop = node("loop", turn);
    const graph = workflow("w", { endless: true }).start(loop).edge(loop, loop).build();
    const troupe = await newStore(backend).node(graph);
    const run = await troupe.start(graph, Buffer.alloc(1));
    await run.signal("go", large);
    const fork = await run.fork({ at: (await run.settled()).seq });
    for (let n = 0; n < 30; n++) await run.signal("go", randomBytes(60_000));
    await expect.poll(async () => (await run.history({ limit: 1 }))[0].seq).toBeGreaterThan(10);

    await fork.signal("go", "stop");
    expect([await fork.output(), (await fork.history())[0].type]).toEqual([true, "run.started"]);
  });

  test("a fork of a trimmed run outlives the next trim", async () => {
    const troupe = await newStore(backend).node(order);
    const run = await troupe.start(order, 0, { id: "r" });
    await run.settled();
    expect((await troupe.prune(EVERYTHING)).trimmed).toEqual(["r"]);
    await run.signal("other");
    const fork = await run.fork({ at: (await run.settled()).seq });
    await run.cancel();
    await troupe.prune(EVERYTHING);
    await fork.signal("go", true);
    expect(await fork.output()).toBe(true);
  });
});
