import { agent, executor, forEach, modelJudge, readSweep, sweep } from "troupe";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { latch, line, never } from "../support/graphs.ts";
import { BACKENDS, newStore } from "../support/stores.ts";

const casesOf = (...inputs) => inputs.map((input) => ({ input }));
const outputsOf = ({ variants }) => variants.map(({ runs }) => runs.map(({ output }) => output));

/** `paid(ctx, name, value)` is a step that costs a dollar, and is counted under its name. */
function meter() {
  const calls = {};
  const paid = (ctx, name, value?) =>
    ctx.step(name, () => {
      calls[name] = (calls[name] ?? 0) + 1;
      ctx.charge({ costUsd: 1 });
      return typeof value === "function" ? value() : value;
    });
  return { calls, paid };
}

describe.each(BACKENDS)("%s", (backend) => {
  test("each variant runs on each case, and what comes before a varied param is paid for once a case", async () => {
    const { calls, paid } = meter();
    const double = executor({ id: "double", execute: (n, ctx) => paid(ctx, "double", n * ctx.params.factor) });
    const add = executor({
      id: "add",
      async execute(n, ctx) {
        await paid(ctx, "look");
        return paid(ctx, "add", n + ctx.params.plus);
      },
    });
    const graph = line(double, add);
    const troupe = await newStore(backend).node(graph);
    const cases = [1, 2, 3, 4].map((input) => ({ input, expected: input === 3 ? 7 : input * 2, id: `n${input}` }));
    const options = { cases, params: { factor: 2 }, vary: { plus: [0, 1, 5] } };

    const report = await sweep(troupe, graph, options);
    expect(outputsOf(report)).toEqual([0, 1, 5].map((plus) => [2, 4, 6, 8].map((n) => n + plus)));
    expect(calls).toEqual({ double: 4, look: 4, add: 12 });
    expect(report).toMatchObject({ status: "done", workflow: "double", cases: 4, spent: { runs: { costUsd: 20 } } });
    expect(report.variants).toMatchObject([
      { rank: 1, score: { mean: 0.75 }, difference: null, costUsd: { mean: 3 } },
      {
        rank: 2,
        score: { mean: 0.25 },
        difference: { mean: -0.5, better: 1, worse: 3, same: 0 },
        costUsd: { mean: 3 },
      },
      { rank: 3, score: { mean: 0 }, difference: { mean: -0.75, better: 0, worse: 3, same: 1 } },
    ]);
    expect(report.results.map(({ id }) => id)).toEqual(["n1", "n2", "n4", "n3"]);
    expect(report.results[3]).toEqual({ case: 3, id: "n3", input: "3", expected: "7", scores: [0, 1, 0] });

    expect(await sweep(troupe, graph, options)).toEqual(report);
    expect(calls).toEqual({ double: 4, look: 4, add: 12 });
    expect(await troupe.run(report.variants[1].runs[0].id).replay(graph)).toMatchObject({ ok: true });
  });

  test("a model as a judge is asked once for each run, blind to the variant, and again for other criteria", async () => {
    const model = scriptedModel(({ messages }) => {
      const { output, expected } = JSON.parse(messages.at(-1).content);
      return JSON.stringify({ reason: `It says ${output}.`, score: output.includes(expected) });
    });
    const { calls, paid } = meter();
    const greet = line(
      executor({ id: "greet", execute: (who, ctx) => paid(ctx, "greet", ctx.params.polite ? who : "you") }),
    );
    const troupe = await newStore(backend).node(greet, model.settings);
    const cases = ["Ann", "Bo"].map((input) => ({ input, expected: input }));
    const judged = (criteria) =>
      sweep(troupe, greet, { cases, vary: { polite: [true, false] }, score: modelJudge({ criteria, model: "any" }) });

    const report = await judged("It uses the name.");
    expect(report.variants.map(({ score }) => score.mean)).toEqual([1, 0]);
    expect(report.variants[1].runs[0].reason).toBe("It says you.");
    expect(report.spent.judges.tokens).toBeGreaterThan(0);
    expect(JSON.stringify(model.calls.map(({ messages }) => messages))).not.toContain("polite");
    await judged("It uses the name.");
    expect(model.calls).toHaveLength(4);
    await judged("It is kind.");
    expect(model.calls.at(-1).messages[0].content).toContain("It is kind.");
    expect([model.calls.length, calls.greet]).toEqual([8, 4]);
  });
});

describe("no variant inherits what another's param decided", () => {
  const echo = executor({ id: "echo", execute: (_, ctx) => ctx.params.p });
  const handler = (execute, more = {}) => executor({ id: "handler", execute, ...more });
  const keyed = executor({ id: "keyed", key: () => "k", execute: (_, ctx) => ctx.params.p });

  test.each(
    Object.entries({
      "inside a step": handler((_, ctx) => ctx.step("s", () => ctx.params.p)),
      "in a copy of the params": handler((_, ctx) => ctx.step("s", () => structuredClone(ctx.params).p)),
      "in params that are sent on": handler(async (_, ctx) => (await ctx.step("s", () => ctx.params)).p),
      "through ctx.fork": handler((_, ctx) => ctx.step("s", () => ctx.fork.params.p)),
      "in a pure handler": handler((_, ctx) => ctx.params.p, { pure: true }),
      "in a call": handler((_, ctx) => ctx.call(echo, 1)),
      "in a child workflow": handler(async (_, ctx) => (await ctx.outputsOf(line(echo), 1))[0]),
      "in a keyed actor": handler((_, ctx) => ctx.call(keyed, 1), { uses: [keyed] }),
      "in a write that makes no event": handler(async (_, ctx) => {
        await ctx.step("before", () => 1);
        return (await ctx.shared.get(ctx.params.p)) ?? ctx.params.p;
      }),
      "in a retried attempt": handler(
        async (_, ctx) => {
          const value = await ctx.step("s", () => ctx.params.p);
          if (ctx.attempt === 1) throw new Error("again");
          return value;
        },
        { retry: { attempts: 2, delayMs: 1 } },
      ),
    }),
  )("%s", async (_, first) => {
    const troupe = await newStore("embedded").client();
    const report = await sweep(troupe, line(first), { cases: casesOf(0), vary: { p: ["a", "b"] }, actors: true });
    expect(outputsOf(report)).toEqual([["a"], ["b"]]);
    expect(report.unvaried).toBeUndefined();
  });

  test("in a race that the reader of the param loses by being slow", async () => {
    const read = latch();
    const reader = executor({
      id: "reader",
      execute: (_, ctx) => (ctx.params.p === "a" ? (read.open(), never()) : "the reader"),
    });
    let rivals = 0;
    const rival = executor({
      id: "rival",
      execute: (_, ctx) => ctx.step("s", () => (rivals++ ? never() : read.opened.then(() => "the rival"))),
    });
    const race = handler((_, ctx) => Promise.race([ctx.call(reader, 1), ctx.call(rival, 1)]));
    const troupe = await newStore("embedded").client();
    const report = await sweep(troupe, line(race), { cases: casesOf(0), vary: { p: ["a", "b"] } });
    expect(outputsOf(report)).toEqual([["the rival"], ["the reader"]]);
  });
});

test("a varied model is first used by the first call that names none", async () => {
  const model = scriptedModel(({ model }) => model);
  const graph = line(agent({ id: "fixed", model: "fixed" }), agent({ id: "open" }));
  const troupe = await newStore("embedded").client(model.settings);
  const report = await sweep(troupe, graph, { cases: casesOf("q"), vary: { "options.model": ["small", "large"] } });
  expect(outputsOf(report)).toEqual([["small"], ["large"]]);
  expect(model.calls).toHaveLength(3);
});

test("repeats share the common past, unless nothing is varied; a param that nobody reads is pointed out", async () => {
  const { calls, paid } = meter();
  const each = forEach({ id: "each", worker: executor({ id: "item", execute: (n, ctx) => paid(ctx, "item", n) }) });
  const graph = line(each, executor({ id: "last", execute: (_, ctx) => paid(ctx, "last", ctx.params.p) }));
  const troupe = await newStore("embedded").client();
  const cases = casesOf([1, 2]);
  await sweep(troupe, graph, { cases, vary: { p: [1, 2] }, repeat: 2 });
  expect(calls).toEqual({ item: 2, last: 4 });
  await sweep(troupe, graph, { cases, repeat: 3 });
  expect(calls).toEqual({ item: 8, last: 7 });
  expect(await sweep(troupe, graph, { cases, vary: { q: [1, 2] } })).toMatchObject({ unvaried: true, status: "done" });
  expect(calls).toEqual({ item: 10, last: 8 });
});

test("a variant does not gain by failing, and a run that cannot be scored is left out", async () => {
  const picky = executor({
    id: "picky",
    execute(n, { params }) {
      if (params.picky && n < 5) throw new Error("Too hard.");
      return n;
    },
  });
  const troupe = await newStore("embedded").client();
  const score = ({ output, case: { input } }) => (input === 6 ? "six" : output);
  const report = await sweep(troupe, line(picky), { cases: casesOf(2, 6, 8), vary: { picky: [false, true] }, score });
  expect(report.status).toBe("failed");
  expect(report.variants).toMatchObject([
    { rank: 1, score: { mean: 5 }, failed: 0, unscored: 1 },
    { rank: 2, score: { mean: 4 }, failed: 1, unscored: 1, difference: { mean: -1, worse: 1, same: 1 } },
  ]);
});

test("a question before the first use is asked once a case, and the same call goes on after its answer", async () => {
  const ask = executor({ id: "ask", execute: async (_, ctx) => `${await ctx.ask("Who?")} ${ctx.params.p}` });
  const troupe = await newStore("embedded").client();
  const go = () => sweep(troupe, line(ask), { cases: casesOf(0), vary: { p: [1, 2] } });
  const { status, variants } = await go();
  expect([status, ...variants.map(({ runs }) => runs[0].status)]).toEqual(["waiting", "waiting", "unstarted"]);
  await troupe.run(variants[0].runs[0].id).answer("q1", "Ann");
  expect(outputsOf(await go())).toEqual([["Ann 1"], ["Ann 2"]]);
});

test("the first variant may call no keyed actor either, unless that is allowed", async () => {
  const keyed = executor({ id: "keyed", key: () => "k", execute: () => 1 });
  const graph = line(executor({ id: "caller", uses: [keyed], execute: (_, ctx) => ctx.call(keyed, 1) }));
  const troupe = await newStore("embedded").client();
  const { variants } = await sweep(troupe, graph, { cases: casesOf(0) });
  expect((await troupe.run(variants[0].runs[0].id).status()).error.code).toBe("FORK_FORBIDDEN");
});

test("a judge that failed is asked again, and a prune keeps the figures but none of the words", async () => {
  let isDown = true;
  const judge = executor({
    id: "judge",
    execute({ output }) {
      if (isDown) throw new Error("It is down.");
      return { score: output.length, reason: `About ${output}.` };
    },
  });
  const { paid } = meter();
  const graph = line(executor({ id: "say", execute: (text, ctx) => paid(ctx, "say", text + ctx.params.p) }));
  const troupe = await newStore("embedded").client();
  const go = () => sweep(troupe, graph, { cases: casesOf("secret"), vary: { p: ["!", "!!"] }, score: judge });
  expect((await go()).variants[0].runs[0].error).toBe("It could not be scored: It is down.");
  isDown = false;
  const { id, variants, spent } = await go();

  await troupe.prune({ olderThanMs: 0 });
  const figures = variants.map(({ score, costUsd, ms, difference }) => ({ score, costUsd, ms, difference }));
  for (const after of [await readSweep(troupe, id), await go()]) {
    expect(after).toMatchObject({ status: "done", variants: figures, spent });
    expect(JSON.stringify(after)).not.toContain("secret");
  }
  expect(figures[1]).toMatchObject({ score: { mean: 8 }, costUsd: { mean: 1 } });
});

test("a bad case, or an option of the other kind of sweep, is refused before anything runs", async () => {
  const graph = line(executor({ id: "half", input: z.number(), execute: (n) => n / 2 }));
  const troupe = await newStore("embedded").client();
  for (const [subject, options, reason] of [
    [graph, { cases: casesOf(1, "two") }, /^Case 2: The input of "half"/],
    [graph, { cases: [1] }, /^Case 1: A case is/],
    [graph, { cases: [] }, /no cases/],
    [graph, { cases: casesOf(1), at: 2 }, /takes no "at"/],
    [graph, { cases: casesOf(1), score: {} }, /score must be/],
    [graph, { cases: casesOf(1, 2), repeat: 5001 }, /at most 10000 runs/],
    [graph, {}, /needs cases/],
    ["run", { cases: casesOf(1) }, /takes a workflow/],
  ])
    await expect(sweep(troupe, subject, options)).rejects.toThrow(reason);
  expect(await troupe.runs()).toEqual([]);
});

test("with retry, the runs that failed go on from what failed", async () => {
  let isDown = true;
  const { calls, paid } = meter();
  const call = executor({
    id: "call",
    async execute(_, ctx) {
      await paid(ctx, "before", ctx.params.p);
      return ctx.step("call", () => (isDown ? Promise.reject(new Error("It is down.")) : ctx.params.p));
    },
  });
  const troupe = await newStore("embedded").client();
  const go = (retry?) => sweep(troupe, line(call), { cases: [{ input: 0, expected: 2 }], vary: { p: [1, 2] }, retry });
  await go();
  isDown = false;
  expect((await go()).status).toBe("failed");
  expect(await go(true)).toMatchObject({ status: "done", variants: [{ score: { mean: 0 } }, { score: { mean: 1 } }] });
  expect(calls).toEqual({ before: 2 });
});
