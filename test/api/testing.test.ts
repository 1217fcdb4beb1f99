import { readdir } from "node:fs/promises";
import { service } from "troupe";
import { simulate } from "troupe/testing";
import { expect, test } from "vitest";
import { line, never, node } from "../support/graphs.ts";

const DAY = 86_400_000;

test("time is virtual: sleeps, retries and timeouts take none", async () => {
  async function wait(_, ctx) {
    const began = ctx.now();
    await ctx.sleep(30 * DAY);
    await ctx.step("s", ({ attempt }) => attempt === 2 || Promise.reject(new Error()), {
      retry: { attempts: 2, delayMs: DAY },
    });
    await ctx.ask("Anyone?", { timeoutMs: 9 * DAY }).catch(() => {});
    return [began, (ctx.now() - began) / DAY];
  }
  expect(await simulate(line(node("wait", wait)), 0, { now: 1000 }).output()).toEqual([1000, 40]);
});

test("a test can stop at a question, let some time pass, and answer or signal", async () => {
  const ask = node("ask", async (_, ctx) => [
    await ctx.ask("Ship?", { timeoutMs: 3 * DAY, remind: DAY }),
    await ctx.receive("paid"),
  ]);
  const simulation = simulate(line(ask), 0);
  const { questions } = await simulation.settled();
  expect((await simulation.advance(2.5 * DAY)).questions).toEqual(questions);
  expect((await simulation.history()).filter(({ type }) => type === "question.reminder")).toHaveLength(2);

  await simulation.answer(questions[0].id, true);
  await expect(simulation.result()).rejects.toThrow("it is waiting for a signal in ask");
  await simulation.signal("paid", 5);
  expect(await simulation.output()).toEqual([true, 5]);
});

test("executors, steps and people can be replaced", async () => {
  const fetch = node("fetch", async (_, ctx) => [
    await ctx.step("get", never),
    await ctx.step("post", never),
    await ctx.ask(2),
  ]);
  const options = {
    executors: { mail: (message, ctx) => [ctx.id, ...message] },
    steps: { get: () => "got", "fetch/post": () => "posted" },
    answer: (n) => n * 2,
  };
  expect(await simulate(line(fetch, node("mail", never)), 0, options).output()).toEqual(["mail", "got", "posted", 4]);
});

test("a hung handler still times out", async () => {
  const { error } = await simulate(line(node("hang", never, { timeoutMs: 20 })), 0).result();
  expect(error.code).toBe("TIMEOUT");
});

test("a crash at any commit repeats only the step in flight, with the same key", async () => {
  async function keysWith(crashAt) {
    const keys = [];
    const work = node("work", async (_, ctx) => {
      for (const name of ["one", "two"]) await ctx.step(name, ({ key }) => keys.push(key));
    });
    const simulation = simulate(line(work), 0, { crashAt });
    await simulation.output();
    return { simulation, calls: keys.map((key) => [...new Set(keys)].indexOf(key)).join("") };
  }
  const { commits } = (await keysWith(undefined)).simulation;
  const calls = { before: [], after: [] };
  for (let commit = 1; commit <= commits; commit++) {
    for (const when of ["before", "after"]) {
      const outcome = await keysWith({ commit, when });
      expect(outcome.simulation.crashes).toBe(1);
      calls[when].push(outcome.calls);
    }
  }
  // The commits are the claim, each step, and the end.
  expect(calls).toEqual({ before: ["01", "001", "011", "01"], after: ["01", "01", "01", "01"] });
});

test("a crashed node has let go of its services before the next one starts, and the last before the result", async () => {
  const events = [];
  const device = service({
    name: "device",
    create: () => events.push("made"),
    async close() {
      for (let turn = 0; turn < 100; turn++) await readdir(import.meta.dirname);
      events.push("closed");
    },
  });
  const work = node("work", (_, ctx) => ctx.step("use", () => ctx.service(device)));
  await simulate(line(work), 0, { crashAt: { commit: 2, when: "before" } }).output();
  expect(events).toEqual(["made", "closed", "made", "closed"]);
});

test.each([
  ["makes another call", (ctx, replayed) => ctx.step(replayed ? "other" : "first", () => 1), "now makes step:other#0"],
  ["leaves a call out", (ctx, replayed) => replayed || ctx.step("first", () => 1), "step:first#0 before"],
])("a handler that %s on replay fails with REPLAY_DIVERGED", async (_, act, detail) => {
  let turns = 0;
  const fickle = node("fickle", async (_, ctx) => (await act(ctx, turns++ > 0), ctx.sleep(DAY)), {
    retry: { attempts: 3 },
  });
  const { error } = await simulate(line(fickle), 0).result();
  expect(error).toMatchObject({ code: "REPLAY_DIVERGED", message: expect.stringContaining(detail) });
  expect(turns).toBe(2);
});
