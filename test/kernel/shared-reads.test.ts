import { simulate } from "troupe/testing";
import { expect, test } from "vitest";
import { executor, workflow } from "#core";
import { countingClient } from "../support/counting.ts";
import { line, node } from "../support/graphs.ts";
import { BACKENDS, newStore } from "../support/stores.ts";

const LONG = "x".repeat(1000);

test.each(BACKENDS)("reading a growing list in a loop stores it a few times, not once a read, %s", async (backend) => {
  async function execute(_, ctx) {
    const lengths = [];
    for (let n = 0; n < 60; n++) {
      ctx.shared.append("list", LONG);
      await ctx.sleep(0);
      lengths.push((await ctx.shared.get("list")).length);
    }
    await ctx.receive("end");
    return lengths;
  }
  const graph = workflow("w")
    .start(executor({ id: "e", execute }))
    .build();
  const store = newStore(backend);
  const first = await countingClient(store);
  await first.troupe.host(graph);
  await (await first.troupe.start(graph, 0, { id: "r" })).settled();
  const { state } = await first.store.load("r");
  // Whole values would come to 30 times the list.
  expect(first.store.snapshot(state).length).toBeLessThan(6 * 60 * LONG.length);
  await first.troupe.close();

  const { troupe } = await countingClient(store);
  await troupe.host(graph);
  await troupe.run("r").signal("end");
  expect(await troupe.run("r").output()).toEqual(Array.from({ length: 60 }, (_, n) => n + 1));
});

/** The output, which must be the same with a crash after any commit. */
async function outputOf(graph) {
  const whole = simulate(graph, 0);
  const output = await whole.output();
  for (let crashAt = 1; crashAt <= whole.commits; crashAt++)
    expect(await simulate(graph, 0, { crashAt }).output()).toEqual(output);
  return output;
}

test("each read gives the value of its time, as a copy, whoever writes and however", async () => {
  const other = node("other", (fields, ctx) => void ctx.shared.merge("o", fields));
  async function execute(_, { shared, call, sleep }) {
    const seen = [];
    async function look() {
      const fields = { ...(await shared.get("o")) };
      delete fields.long;
      seen.push(structuredClone(fields));
      fields.inner?.push("scribble");
      fields.at?.setTime(9);
    }
    shared.set("o", { long: LONG, inner: [], at: new Date(1) });
    await sleep(1);
    await look();
    await Promise.all([look(), look()]);
    await call(other, { n: 1 });
    shared.merge("o", { own: 2 });
    await look();
    shared.set("o", { long: LONG, fresh: true });
    await sleep(1);
    await look();
    shared.delete("o");
    await sleep(1);
    await look();
    return seen;
  }
  const first = { inner: [], at: new Date(1) };
  expect(await outputOf(line(node("a", execute)))).toEqual([
    ...[first, first, first],
    ...[{ ...first, n: 1, own: 2 }, { fresh: true }, {}],
  ]);
});

test("a read that a retry keeps stays whole, though the read before it is made again", async () => {
  async function execute(_, ctx) {
    const read = async (key) => (await ctx.shared.get(key)).slice(1);
    if (ctx.attempt === 2) return Promise.all([read("list"), read("list")]);
    ctx.shared.append("list", LONG);
    await ctx.sleep(1);
    // The first read follows from the failure, and the second does not.
    const failing = ctx
      .step("s", () => Promise.reject(new Error("Once.")))
      .catch(async (error) => (await read("list"), error));
    await ctx.sleep(1000);
    for (const n of [1, 2]) {
      ctx.shared.append("list", n);
      await ctx.sleep(1);
      if (n === 1) await read("list");
    }
    throw await failing;
  }
  const { output } = await simulate(line(node("a", execute, { retry: { attempts: 2 } })), 0).result();
  expect(output).toEqual([[1, 2], [1]]);
});

test("a fork's edit shows in a value that its handler has read before", async () => {
  async function execute(_, ctx) {
    ctx.shared.set("o", { long: LONG, n: 1 });
    await ctx.sleep(0);
    const before = await ctx.shared.get("o");
    await ctx.receive("go");
    return [before.n, (await ctx.shared.get("o")).n];
  }
  const graph = line(node("a", execute));
  const run = await (await newStore("embedded").node(graph)).start(graph, 0);
  await run.settled();
  await run.signal("go");
  expect(await run.output()).toEqual([1, 1]);
  const { seq } = (await run.history()).find(({ type }) => type === "signal.received");
  const fork = await run.fork({ at: seq, set: { "shared.o.n": 2 } });
  await fork.signal("go").catch(({ code }) => expect(code).toBe("RUN_ENDED"));
  expect(await fork.output()).toEqual([1, 2]);
  expect(await run.replay(graph)).toMatchObject({ ok: true });
});
