import { agent, tool, workflow } from "troupe";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { modelServer } from "../support/model-servers.ts";
import { BACKENDS, newStore, shortenLease } from "../support/stores.ts";
import { eventsOf, newWorld } from "../support/world.ts";
import { research, triage } from "../fixtures/agents.mjs";
import { alone, calling, play, toolResults } from "./support.ts";

describe.each(BACKENDS)("real processes on %s", (backend) => {
  test("an agent killed during its third model call finishes on another node", async () => {
    const turns = [];
    const server = await modelServer("local", ({ messages }) => {
      const turn = messages.filter(({ role }) => role === "assistant").length + 1;
      turns.push(turn);
      if (turn < 3) return calling(["look_up", { term: `a${turn}` }], ["look_up", { term: `b${turn}` }]);
      return { text: toolResults({ messages }).join(), breaks: turns.length === 3 && "stall" };
    });
    const world = await newWorld(backend, "agents.mjs", { localUrl: server.url });
    const first = await world.startNode();
    const run = await world.start(research, "Look it up.");
    await expect.poll(() => turns).toEqual([1, 2, 3]);
    const second = await world.startNode();
    await first.kill();

    expect(await run.result()).toMatchObject({ output: "A1,B1,A2,B2", usage: { inputTokens: 300 } });
    expect(turns).toEqual([1, 2, 3, 3]);
    expect(world.marks().sort()).toEqual(["a1", "a2", "b1", "b2"]);
    expect((await eventsOf(run, "run.claimed")).map(({ node }) => node)).toEqual([first.name, second.name]);
  });

  test("the review gate's question survives SIGKILL, also onto a node with reviews off", { tags: "slow" }, async () => {
    shortenLease();
    const verdict = { primary_output: "refund", confidence: 0.6, confidence_type: "verbalized", escalate: false };
    const server = await modelServer("local", [JSON.stringify(verdict)]);
    const world = await newWorld(backend, "agents.mjs", { localUrl: server.url });
    await world.startNode();
    const run = await world.start(triage, "ticket");
    const { questions } = await run.settled();
    await world.killAll();
    await world.startNode({ review: false });
    await run.answer(questions[0].id, true);
    expect(await run.output()).toBe("refund");
    expect(server.requests).toHaveLength(1);
  });
});

/** Calls tools of every kind for two turns, then gives one bad answer and one good. */
function busy() {
  const effects = [];
  const run = ({ n }, { key }) => (effects.push(`${n} ${key}`), n * 10);
  const input = z.object({ n: z.number() }).refine(({ n }) => new Promise((resolve) => setImmediate(resolve, n > 0)));
  const tools = [tool({ name: "work", input, approve: ({ n }) => n === 2, run }), agent({ id: "child", model: "m" })];
  const helper = ({ messages, step }) => {
    if (step === "judge") return "VALID";
    const turns = [
      calling(["work", { n: 2 }], ["work", { n: 0 }], ["work", { n: 1 }], ["child", { input: "x" }]),
      calling(["work", { n: 3 }], ["missing"]),
      "bad",
    ];
    const results = toolResults({ messages }).map((text) => text.slice(0, 5));
    return turns[messages.filter(({ role }) => role === "assistant").length] ?? results.join();
  };
  const options = { tools, validate: { rejectPatterns: /bad/, judge: "Fine." } };
  return { effects, options, script: { helper, child: "kid" }, expected: "20,Error,10,kid,30,Error" };
}

test(
  "a crash before or after any commit changes nothing, and repeats only what was in flight",
  { tags: "slow" },
  async () => {
    const attempt = async (crashAt) => {
      const { effects, options, script, expected } = busy();
      const run = play(options, script, { crashAt, answer: () => true });
      expect(await run.output()).toBe(expected);
      expect(new Set(effects).size).toBe(3);
      expect(effects.length).toBeLessThanOrEqual(3 + 1);
      expect(run.calls.length).toBeLessThanOrEqual(6 + 1);
      return run.commits;
    };
    const commits = await attempt([]);
    for (let commit = 1; commit <= commits; commit++) {
      for (const when of ["before", "after"]) await attempt({ commit, when });
    }
  },
);

describe("forks and replay", () => {
  async function recorded() {
    const ran = [];
    const look = tool({ name: "look", run: ({ n }) => (ran.push(n), n) });
    const make = (options) =>
      alone(
        agent({
          id: "helper",
          model: "m",
          instructions: ({ tone }) => tone,
          tools: ({ bare }) => (bare ? [] : [look]),
          ...options,
        }),
      );
    const model = scriptedModel(({ messages }) => {
      const n = toolResults({ messages }).length;
      return n < 2 ? calling(["look", { n }]) : messages[0].content;
    });
    const flow = make({});
    const troupe = await newStore("embedded").node(flow, model.settings);
    const run = await troupe.start(flow, "go", { params: { tone: "dry" } });
    await run.result();
    return { run, ran, make, calls: model.calls, steps: await eventsOf(run, "step.completed") };
  }

  test("a fork at any step, with other params, pays only for what follows", async () => {
    const { run, ran, calls, steps } = await recorded();
    expect(steps.map(({ step }) => step)).toEqual(["model", "look", "model", "look", "model"]);
    for (const [index, { seq }] of steps.entries()) {
      ran.length = calls.length = 0;
      expect(await (await run.fork({ at: seq, params: { tone: "warm" } })).output()).toBe("warm");
      expect(calls.length + ran.length).toBe(steps.length - index);
    }
    expect(await (await run.fork({ at: steps[4].seq, params: { tone: "bare", bare: true } })).output()).toBe("bare");
    expect(await run.output()).toBe("dry");
  });

  test("replay passes with no call, and names the step whose prompt has changed", async () => {
    const { run, ran, make, calls } = await recorded();
    ran.length = calls.length = 0;
    expect(await run.replay(make({}))).toMatchObject({ ok: true });
    expect(await run.replay(make({ instructions: "new" }))).toMatchObject({ ok: false, divergence: { step: "model" } });
    expect([...ran, ...calls]).toEqual([]);
  });
});

describe("budgets", () => {
  const usage = { inputTokens: 90, outputTokens: 10 };
  const price = { input: 1000, output: 1000 };
  const child = agent({ id: "child", model: "m", price, tools: [tool({ name: "ping", run: () => 1 })] });
  const script = {
    helper: () => ({ ...calling(["child", { input: "x" }]), usage }),
    child: () => ({ ...calling(["ping"]), usage }),
  };

  test.each([[{ totalTokens: 350 }], [{ costUsd: 0.35 }]])("%j stops a run in its child's loop", async (budget) => {
    const run = play({ tools: [child], price }, script, { budget });
    const result = await run.result();
    expect(result.error.code).toBe("BUDGET_EXCEEDED");
    expect(run.calls.map(({ executor }) => executor)).toEqual(["helper", "child", "child", "child"]);
    expect(result.usage).toMatchObject({ inputTokens: 360, byStep: { helper: { inputTokens: 90 } } });
  });

  test("a child workflow's own budget is an error for the model, and the run goes on", async () => {
    const frugal = workflow("frugal", { budget: { totalTokens: 150 } })
      .start(child)
      .build();
    const run = play(
      { tools: [frugal] },
      { ...script, helper: [calling(["frugal", { input: "x" }]), ({ text }) => text] },
    );
    expect(await run.output()).toMatch(/^Error: "frugal" has a budget of 150/);
  });
});
