import { executor, forEach } from "troupe";
import { simulate } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { latch, line, never, node } from "../support/graphs.ts";
import { storedBytes } from "../support/storage.ts";
import { BACKENDS, newStore } from "../support/stores.ts";

const keyed = (id, execute, options = {}) =>
  executor({ id, key: ({ key }) => key, state: () => ({ total: 0 }), execute, ...options });
const add = ({ n }, ctx) => (ctx.state.total += n);

describe.each(BACKENDS)("a keyed actor, %s", (backend) => {
  test("is one for each key, takes one message at a time, and outlives runs and nodes", async () => {
    const counter = keyed("counter", async ({ n }, ctx) => {
      const before = ctx.state.total;
      await ctx.step("pause", () => new Promise((resolve) => setImmediate(resolve)));
      return (ctx.state.total = before + n);
    });
    const graph = line(node("caller", (key, ctx) => ctx.call(counter, { key, n: 10 })));
    const store = newStore(backend);
    const first = await store.node([graph, counter]);
    const totals = await Promise.all([1, 2, 3, 4, 5, 6].map((n) => first.call(counter, { key: `a.${n % 2} *`, n: 1 })));
    expect(totals.sort()).toEqual([1, 1, 2, 2, 3, 3]);
    expect(await (await first.start(graph, "a.0 *")).output()).toBe(13);
    await first.close();

    const second = await store.node([graph, counter]);
    expect(await (await second.start(graph, "a.0 *")).output()).toBe(23);
    expect(await (await store.client()).actor("counter", "a.1 *").state()).toEqual({ total: 3 });
    expect((await second.runs()).map(({ workflow }) => workflow)).toEqual(["caller", "caller"]);
    expect((await second.runs({ actors: true })).map(({ id }) => id).sort()).toEqual([
      "actor:counter/a.0 *",
      "actor:counter/a.1 *",
    ]);
  });

  test("stands in a graph and under forEach, where what it sends and outputs goes on", async () => {
    const talker = keyed("talker", (message, ctx) => (ctx.output("aside"), ctx.send("first"), add(message, ctx)));
    const [edge, each] = [
      line(
        talker,
        node("after", (got, ctx) => [got, ctx.from], { state: () => 0 }),
      ),
      line(forEach({ id: "all", worker: talker })),
    ];
    const troupe = await newStore(backend).node([edge, each]);
    expect((await (await troupe.start(edge, { key: "k", n: 1 })).result()).outputs).toEqual([
      "aside",
      ["first", ["talker"]],
      [1, ["talker"]],
    ]);
    expect(
      await (
        await troupe.start(each, [
          { key: "k", n: 1 },
          { key: "other", n: 5 },
        ])
      ).output(),
    ).toEqual([2, 5]);
  });

  test("counts an id once, and keeps the order of one sender's messages, sent with or without a node", async () => {
    const log = keyed("log", ({ n }, ctx) => (n === undefined ? ctx.state : ctx.state.push(n)), { state: () => [] });
    const store = newStore(backend);
    const client = await store.client();
    for (const n of [1, 2]) await client.send(log, { key: "k", n }, { id: `m${n}` });
    await Promise.all([store.node(log), store.node(log)]);
    expect(await client.call(log, { key: "k", n: 9 }, { id: "m2" })).toBeGreaterThan(0);
    await client.call(log, { key: "k", n: 9 }, { id: "m1" });
    const rest = Array.from({ length: 30 }, (_, n) => n + 3);
    for (const n of rest) await client.send(log, { key: "k", n });
    const all = await client.call(log, { key: "k" });
    expect([all.slice(0, 2).sort(), all.slice(2)]).toEqual([[1, 2], rest]);
  });

  test("fails only the message that it fails on, and bad messages are refused", async () => {
    const input = z.object({ key: z.string(), n: z.number() });
    const picky = keyed(
      "picky",
      (message, ctx) => (add(message, ctx) > 10 ? Promise.reject(new RangeError("too much")) : ctx.state.total),
      { input },
    );
    const troupe = await newStore(backend).node(picky);
    await expect(troupe.call(picky, { key: "k", n: 11 })).rejects.toMatchObject({
      name: "RangeError",
      message: "too much",
    });
    await expect(troupe.call(picky, { key: "k", n: "1" })).rejects.toMatchObject({ code: "INVALID_INPUT" });
    await expect(troupe.call(picky, { key: "", n: 1 })).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
    await expect(
      troupe.call(
        node("plain", () => 1),
        1,
      ),
    ).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
    expect(await troupe.call(picky, { key: "k", n: 1 })).toBe(1);
  });

  test("gets a retried caller's message once", async () => {
    const [counter, called] = [
      keyed("counter", (message, ctx) => (called.open(), ctx.sleep(50).then(() => add(message, ctx)))),
      latch(),
    ];
    const fails = (ctx) =>
      ctx.step("s", () => ctx.attempt > 1 || called.opened.then(() => Promise.reject(new Error("once"))));
    const caller = node("caller", (_, ctx) => Promise.all([ctx.call(counter, { key: "k", n: 1 }), fails(ctx)]), {
      retry: { attempts: 2 },
    });
    const troupe = await newStore(backend).node([line(caller), counter]);
    expect(await (await troupe.start(line(caller))).output()).toEqual([1, true]);
    expect(await troupe.call(counter, { key: "k", n: 0 })).toBe(1);
  });

  test("can ask a person, be freed from a stuck message by cancel, and a caller can give up", async () => {
    const desk = keyed("desk", ({ kind }, ctx) => (kind === "ask" ? ctx.ask("Well?") : never()));
    const troupe = await newStore(backend).node(desk);
    await expect(troupe.call(desk, { key: "k" }, { id: "stuck", timeoutMs: 300 })).rejects.toMatchObject({
      code: "TIMEOUT",
    });
    await troupe.send(desk, { key: "k" }, { id: "stuck" });
    const asked = troupe.call(desk, { key: "k", kind: "ask" });
    const run = troupe.actor(desk, "k");
    await run.cancel();
    await expect(troupe.call(desk, { key: "k" }, { id: "stuck" })).rejects.toMatchObject({ code: "CANCELLED" });
    await expect.poll(async () => (await run.status()).questions).toHaveLength(1);
    await run.answer((await run.status()).questions[0].id, "fine");
    expect(await asked).toBe("fine");
  });

  test("fails a cycle of calls with DEADLOCK, also when two actors begin it at once", async () => {
    const both = latch();
    let arrived = 0;
    const relay = keyed("relay", async ({ via: [key, ...via], meet }, ctx) => {
      if (meet) await ctx.step("meet", () => (++arrived === 2 && both.open(), both.opened));
      return key ? ctx.call(relay, { key, via }) : "end";
    });
    const troupe = await newStore(backend).node(relay);
    expect(await troupe.call(relay, { key: "a", via: ["b", "c"] })).toBe("end");
    await expect(troupe.call(relay, { key: "a", via: ["b", "a"] })).rejects.toMatchObject({ code: "DEADLOCK" });

    const crossing = [
      ["a", "b"],
      ["b", "a"],
    ].map(([key, other]) => troupe.call(relay, { key, via: [other], meet: true }).catch((error) => error.code));
    const outcomes = await Promise.all(crossing);
    expect(outcomes).toContain("DEADLOCK");
    expect(["DEADLOCK", "end"]).toEqual(expect.arrayContaining([...new Set(outcomes)]));
  });

  test("sees no deadlock in a message whose caller has given up", async () => {
    const [busy, free] = [latch(), latch()];
    const peer = keyed("peer", async ({ act }, ctx) => {
      if (act === "poke") return ctx.call(peer, { key: "a", n: 1 }, { timeoutMs: 300 }).catch((error) => error.code);
      if (act === "rest") return ctx.sleep(1200);
      if (act !== "work") return ++ctx.state.total;
      await ctx.step("work", () => (busy.open(), free.opened));
      return ctx.call(peer, { key: "b", act: "rest" });
    });
    const troupe = await newStore(backend).node(peer);
    const working = troupe.call(peer, { key: "a", act: "work" });
    await busy.opened;
    expect(await troupe.call(peer, { key: "b", act: "poke" })).toBe("TIMEOUT");
    free.open();
    await working;
    await expect.poll(() => troupe.actor(peer, "a").state()).toEqual({ total: 1 });
  });

  test(
    "holds no memory when idle, and keeps its history and large values bounded by itself",
    { tags: "slow" },
    async () => {
      const sink = keyed("sink", (message, ctx) => ((ctx.state.last = message.data), add(message, ctx)));
      const store = newStore(backend);
      const troupe = await store.node(sink);
      const dataOf = (n) => String(n).padEnd(n % 20 === 0 ? 200_000 : 20_000);
      for (let n = 0; n < 300; n++) await troupe.call(sink, { key: "k", n: 1, data: dataOf(n) });
      await expect.poll(async () => (await troupe.nodes())[0].runs).toBe(0);
      await troupe.close();

      // It has been sent 8.7 MB, and has stored each message twice: as it came, and as a change of state.
      expect(await storedBytes(store.options)).toBeLessThan(2.5 * 2 ** 20);
      const again = await store.node(sink);
      expect(await again.actor(sink, "k").state()).toEqual({ total: 300, last: dataOf(299) });
      expect(await again.call(sink, { key: "k", n: 1 })).toBe(301);
    },
  );

  test("is called by a fork only when that is allowed", async () => {
    const counter = keyed("counter", add);
    const graph = line(node("caller", (_, ctx) => ctx.call(counter, { key: "k", n: 1 })));
    const run = await (await newStore(backend).node([graph, counter])).start(graph);
    expect(await run.output()).toBe(1);
    expect((await (await run.fork({ at: 2 })).result()).error.code).toBe("FORK_FORBIDDEN");
    expect(await (await run.fork({ at: 2, actors: true })).output()).toBe(2);
  });
});

test("a call to a keyed actor counts once, whichever commit a crash comes at", async () => {
  const counter = keyed("counter", add);
  const twice = node(
    "twice",
    async (_, ctx) => [await ctx.call(counter, { key: "k", n: 1 }), await ctx.call(counter, { key: "k", n: 1 })],
    { uses: [counter] },
  );
  const calm = simulate(line(twice), 0);
  expect(await calm.output()).toEqual([1, 2]);
  for (let commit = 1; commit <= calm.commits; commit++) {
    for (const when of ["before", "after"])
      expect(await simulate(line(twice), 0, { crashAt: { commit, when } }).output()).toEqual([1, 2]);
  }
});
