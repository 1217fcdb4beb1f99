import { describe, expect, test } from "vitest";
import { workflow } from "troupe";
import { latch, line, node, pass } from "../support/graphs.ts";
import { storedBytes } from "../support/storage.ts";
import { BACKENDS, newStore } from "../support/stores.ts";
import { eventOf, eventsOf } from "../support/world.ts";

const refusal = (code, message) => ({ code, message: expect.stringMatching(message) });

function counting(limit) {
  const count = node(
    "count",
    async (n, ctx) => {
      ctx.state.seen.push(n);
      ctx.state.seen.splice(0, ctx.state.seen.length - 3);
      ctx.shared.add("total", n);
      return n < limit ? n + 1 : { ...ctx.state, total: await ctx.shared.get("total") };
    },
    { state: () => ({ seen: [], label: "plain" }) },
  );
  return workflow("counting")
    .start(count)
    .edge(count, count, { when: (n) => n <= limit })
    .build({ output: count });
}

describe.each(BACKENDS)("%s", (backend) => {
  test("a fork at any entry repeats no step before it, and every step from it on", async () => {
    const ran = [];
    const work = node("work", async (_, ctx) => {
      const step = (name) => ctx.step(name, () => (ran.push(name), name));
      return [await step("a"), ...(await Promise.all([step("b"), step("c"), step("d")])), await step("e")].join("");
    });
    const flow = line(work, pass("last"));
    const run = await (await newStore(backend).node(flow)).start(flow, 0);
    await run.result();
    const history = await run.history();
    for (const { seq } of history) {
      ran.length = 0;
      expect(await (await run.fork({ at: seq })).output()).toBe("abcde");
      expect(ran).toEqual(history.filter((event) => event.step && event.seq >= seq).map(({ step }) => step));
    }
    expect(await run.history()).toEqual(history);
  });

  test("set changes an actor's state and shared state, and refuses what is not there", async () => {
    const flow = counting(3);
    const run = await (await newStore(backend).node(flow)).start(flow, 1);
    await run.result();
    const at = (await eventsOf(run, "executor.completed")).at(-1).seq;
    const fork = await run.fork({ at, set: { "count.label": "odd", "count.seen[0]": 9, "shared.total": 100 } });
    expect(await fork.output()).toEqual({ seen: [9, 2, 3], label: "odd", total: 103 });
    expect(await run.output()).toEqual({ seen: [1, 2, 3], label: "plain", total: 6 });

    for (const [path, why] of [
      ["count.lable", /count has seen, label/],
      ["nobody.seen", /begins with one of count, shared/],
      ["shared.sum", /shared has total/],
      ["count.seen.7", /count.seen has 0, 1/],
    ]) {
      await expect(run.fork({ at, set: { [path]: 1 } })).rejects.toMatchObject(refusal("INVALID_ARGUMENT", why));
    }
    await expect(run.fork({ at: 0 })).rejects.toMatchObject(refusal("INVALID_ARGUMENT", /from 1 to \d+/));
  });

  test("new code goes on from the prefix, unless the work in hand has no place in it", async () => {
    const first = node("first", (text, ctx) => ctx.step("shout", () => `${text}!`));
    const [old, longer] = [
      line(first, pass("second")),
      line(
        first,
        pass("second"),
        node("third", (text) => `${text}?`),
      ),
    ];
    const troupe = await newStore(backend).node([old, longer]);
    const run = await troupe.start(old, "hi");
    const { seq: at } = await eventOf(run, { executor: "second" });
    expect(await (await run.fork({ at, workflow: longer })).output()).toBe("hi!?");
    await expect(run.fork({ at, workflow: line(first, pass("other")) })).rejects.toMatchObject(
      refusal("GRAPH_CHANGED", /work for "second", which is gone/),
    );
    expect(await troupe.runs()).toHaveLength(2);
  });

  test("a fork drives no device and changes no keyed actor unless it may", async () => {
    let opened = 0;
    const valve = node("valve", (_, ctx) => ctx.step("open", () => ++opened), { place: { device: "valve" } });
    const held = latch();
    const tally = node("forked-tally", async (_, ctx) => (await held.opened, ++ctx.state.n), {
      key: () => "k",
      state: () => ({ n: 0 }),
    });
    const flow = line(valve, tally);
    const run = await (await newStore(backend).node(flow, { devices: ["valve"] })).start(flow, 0);
    await eventOf(run, { type: "call.started" });
    await run.signal("meanwhile");
    held.open();
    await run.result();
    expect((await (await run.fork({ at: 2 })).result()).error).toMatchObject(
      refusal("FORK_FORBIDDEN", /device "valve"/),
    );
    expect([await (await run.fork({ at: 2, devices: true, actors: true })).output(), opened]).toEqual([2, 2]);

    // In the middle of the call, whose reply went to the original.
    const at = (await eventOf(run, { type: "signal.received" })).seq;
    expect((await (await run.fork({ at })).result()).error.code).toBe("FORK_FORBIDDEN");
    expect(await (await run.fork({ at, actors: true })).output()).toBe(3);
  });

  test("a question in a fork has the time left that it had", async () => {
    const flow = line(node("asker", (_, ctx) => ctx.ask("Well?", { timeoutMs: 60_000 })));
    const run = await (await newStore(backend).node(flow)).start(flow, 0);
    const asked = await eventOf(run, { type: "question.asked" });
    await run.answer("q1", "yes");
    const answered = await eventOf(run, { type: "question.answered" });
    await expect.poll(Date.now).toBeGreaterThan(answered.at);
    const fork = await run.fork({ at: answered.seq });
    const { waiting, createdAt } = await fork.settled();
    expect(waiting[0].until).toBeGreaterThan(asked.until);
    expect(waiting[0].until).toBeLessThanOrEqual(createdAt + 60_000);
    await fork.answer("q1", "no");
    expect([await run.output(), await fork.output()]).toEqual(["yes", "no"]);
  });

  test("a fork of a long run stores little, and inspect shows any point of it", { tags: "slow" }, async () => {
    const flow = counting(600);
    const store = newStore(backend);
    const run = await (await store.node(flow)).start(flow, 1);
    const output = await run.output();
    const ends = await eventsOf(run, "executor.completed");
    const before = await storedBytes(store.options);
    expect(await (await run.fork({ at: ends.at(-1).seq })).output()).toEqual(output);
    expect((await storedBytes(store.options)) - before).toBeLessThan(before / 25);

    for (const n of [1, 300, 590, 600]) {
      const seen = [n - 2, n - 1, n].filter((each) => each > 0);
      const expected = { input: n, states: { count: { seen } }, shared: { total: (n * (n + 1)) / 2 } };
      expect(await run.inspect(ends[n - 1].seq)).toMatchObject(expected);
    }
    expect((await run.inspect()).states.count.seen).toEqual([598, 599, 600]);
  });

  test("a breakpoint pauses before its executor, each time, until it is cleared", async () => {
    const flow = counting(5);
    const troupe = await newStore(backend).node(flow);
    const run = await troupe.start(flow, 1, { breakAt: ["count"] });
    expect([(await run.settled()).status, await run.state()]).toEqual(["paused", undefined]);
    await run.resume();
    expect([(await run.settled()).status, (await run.state()).seen]).toEqual(["paused", [1]]);
    expect((await eventsOf(run, "run.paused")).map(({ executor, data }) => [executor, data])).toEqual([
      ["count", 1],
      ["count", 2],
    ]);
    await run.resume(undefined, { breakAt: [] });
    expect((await run.output()).total).toBe(15);
    await expect(troupe.start(flow, 1, { breakAt: ["cuont"] })).rejects.toMatchObject(
      refusal("INVALID_ARGUMENT", /"count"/),
    );
  });
});
