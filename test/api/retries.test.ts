import { machine, workflow } from "troupe";
import { simulate } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { createMachine, fromPromise } from "xstate";
import { latch, line, node } from "../support/graphs.ts";
import { newStore } from "../support/stores.ts";
import { eventsOf } from "../support/world.ts";

/** The result without crashes, which must also be the result with a crash just after any commit. */
async function resultOf(execute, options = {}) {
  const graph = line(node("a", execute, { retry: { attempts: 3, delayMs: 100 }, ...options }));
  const calm = simulate(graph, 0);
  const { status, outputs } = await calm.result();
  for (let crashAt = 1; crashAt <= calm.commits; crashAt++) {
    expect(await simulate(graph, 0, { crashAt }).result()).toMatchObject({ status, outputs });
  }
  return status === "done" ? outputs : status;
}

const failsFirst = (ctx, name, value = name) =>
  ctx.step(name, () => (ctx.attempt === 1 ? Promise.reject(new Error(name)) : value));

describe("a new attempt", () => {
  test("never gives a step another's result", async () => {
    const saveAll = (giveUp) => async (_, ctx) => {
      const saved = [];
      let failure;
      for (const item of ["A", "B"]) {
        try {
          await (item === "A" ? failsFirst(ctx, "fetch") : ctx.step("fetch", () => item));
          saved.push(await ctx.step("save", () => item));
        } catch (error) {
          failure = error;
        }
      }
      if (failure) throw giveUp(failure);
      return saved;
    };
    expect(await resultOf(saveAll((cause) => new Error("some failed", { cause })))).toEqual([["A", "B"]]);
    // Nothing ties this error to the failure that the handler went on from, so that failure stands.
    expect(await resultOf(saveAll(() => new Error("some failed")))).toBe("failed");
  });

  test("keeps what did not follow from the failure, and redoes what did under a new key", async () => {
    const keys = new Set();
    async function work(_, ctx) {
      const stamp = (name) => ctx.step(name, () => `${name} ${ctx.attempt}`);
      const early = await ctx.step("benign", () => Promise.reject(new Error())).catch(() => stamp("fallback"));
      const tidied = failsFirst(ctx, "risky").finally(() => ctx.step("tidy", ({ key }) => void keys.add(key)));
      const [risky, other] = await Promise.allSettled([tidied, stamp("one").then(() => stamp("two"))]);
      if (risky.reason) throw risky.reason;
      return [early, risky.value, other.value];
    }
    await simulate(line(node("a", work, { retry: { attempts: 2 } })), 0).result();
    expect(keys.size).toBe(2);
    expect(await resultOf(work)).toEqual([["fallback 1", "risky", "two 1"]]);
  });

  test("neither loses nor repeats what the handler writes, whichever wait commits it", async () => {
    async function late(_, ctx) {
      try {
        ctx.output(await failsFirst(ctx, "value"));
      } finally {
        await ctx.sleep(1);
      }
    }
    async function moved(_, ctx) {
      ctx.output("once");
      ctx.shared.add("n", 1);
      if (ctx.attempt > 1) await ctx.receive("nothing", { timeoutMs: 1 }).catch(() => {});
      await ctx.sleep(1);
      await failsFirst(ctx, "s");
      return ctx.shared.get("n");
    }
    expect([await resultOf(late), await resultOf(moved)]).toEqual([["value"], ["once", 1]]);
  });

  test("of callEach does only the items that had not finished", async () => {
    const calls = [];
    const worker = node("worker", async (item, ctx) => {
      await ctx.sleep(item);
      if (calls.push(item) === 2) throw new Error("once");
      return item;
    });
    const all = node("all", (items, ctx) => ctx.callEach(worker, items), { retry: { attempts: 2 } });
    expect([await simulate(line(all), [1, 2, 3]).output(), calls]).toEqual([
      [1, 2, 3],
      [1, 2, 2, 3],
    ]);
  });

  test("reads the clock afresh, except where a stored call may depend on the reading", async () => {
    async function poll(_, ctx) {
      const began = ctx.now();
      await ctx.step("s", () => began);
      if (ctx.now() - began < 250) throw new Error("not yet");
      return ctx.now() - began;
    }
    expect(await resultOf(poll)).toEqual([300]);
  });
});

test("a step inside a step goes on with its retries after a crash", async () => {
  const inner = ({ attempt }) => (attempt < 3 ? Promise.reject(new Error()) : attempt);
  const nested = (_, ctx) => ctx.step("outer", () => ctx.step("inner", inner, { retry: { attempts: 3, delayMs: 5 } }));
  expect(await resultOf(nested, { retry: undefined })).toEqual([3]);
});

test("what is written after a wait was opened is committed when the handler awaits it", async () => {
  async function request(_, ctx) {
    const reply = ctx.receive("reply");
    ctx.output(await ctx.step("ask", () => "request"));
    ctx.shared.add("n", 1);
    return [await reply, await ctx.shared.get("n")];
  }
  const simulation = simulate(line(node("a", request)), 0);
  expect((await simulation.settled()).outputs).toEqual(["request"]);
  await simulation.signal("reply", "reply");
  expect((await simulation.result()).outputs).toEqual(["request", ["reply", 1]]);
});

test("embedded, each run has the code that it was started with, although the graphs are alike", async () => {
  const times = (factor) =>
    workflow("w")
      .start(node("times", (n) => n * factor))
      .build();
  const troupe = await newStore("embedded").client();
  const runs = await Promise.all([2, 3].map((factor) => troupe.start(times(factor), 1)));
  expect(await Promise.all(runs.map((run) => run.output()))).toEqual([2, 3]);
});

test("a machine whose child is at work takes a turn for each message, and does not spin", async () => {
  const { opened, open } = latch();
  const states = { working: { invoke: { src: fromPromise(() => opened), onDone: "end" } }, end: { type: "final" } };
  const feed = node("feed", async (_, ctx) => {
    for (let n = 0; n < 5; n++) ctx.send({ type: "poke" });
    await ctx.sleep(500);
    open();
  });
  const graph = line(feed, machine({ id: "m", logic: createMachine({ initial: "working", states }) }));
  const run = await (await newStore("embedded").client()).start(graph, 0);
  await run.result();
  expect((await eventsOf(run, "executor.completed")).length).toBeLessThanOrEqual(9);
});
