import { pathToFileURL } from "node:url";
import { load, runTeam } from "troupe";
import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { temporaryFolder } from "../../support/stores.ts";
import { agent, fileOf, never, pipeline, play } from "./support.ts";

const TIME = expect.stringMatching(/^\d{4}-\d\d-\d\dT/);
const counted = (text) => ({ text, usage: { inputTokens: 1000, outputTokens: 100 } });
const tokens = (calls) => ({ inputTokens: 1000 * calls, outputTokens: 100 * calls, totalTokens: 1100 * calls });

describe("runTeam", () => {
  test("gives the step events and the record, with costs, a retry and an injected judge", async () => {
    const validate = { semantic: "A fruit?", onFailure: "retry" };
    const team = pipeline(
      [
        { role: "a", validate },
        { role: "skipped", if: "no" },
        { role: "b", dependsOn: ["a"] },
      ],
      {
        inputs: [{ name: "tone", default: "dry" }],
        output: "{{ .steps.b.output }}",
        timeoutSeconds: 60,
      },
    );
    const asked = [];
    const semanticValidate = (model, prompt, { output }) => (
      asked.push([model, prompt]),
      output === "pear" ? "VALID" : "INVALID: a stone"
    );
    const costs = { gpt: { input: 9, output: 9 }, "gpt-4o": { input: 1, output: 10 } };
    const { run, events } = await play(team, ["rock", "pear", "Pear"].map(counted), {
      id: "r",
      semanticValidate,
      costs,
    });

    expect(asked[0]).toEqual(["gpt-4o-mini", expect.stringMatching(/A fruit\?[^]*rock/)]);
    expect(events).toMatchObject([
      { step: "a", phase: "Running", retryCount: 0 },
      { step: "a", phase: "Pending", retryCount: 1, err: "a stone" },
      { step: "a", phase: "Running" },
      {
        step: "a",
        phase: "Succeeded",
        output: "pear",
        tokens: tokens(2),
        costUSD: 0.004,
        validated: true,
        elapsed: expect.any(Number),
      },
      { Step: "b", Phase: "Running" },
      {
        Step: "b",
        Phase: "Succeeded",
        Output: "Pear",
        Tokens: tokens(1),
        CostUSD: 0.002,
        Validated: false,
        RetryCount: 0,
      },
    ]);
    const timed = { startTime: TIME, completionTime: TIME, taskID: expect.any(String) };
    expect(run.status).toEqual({
      phase: "Succeeded",
      output: "Pear",
      startTime: TIME,
      completionTime: TIME,
      totalTokenUsage: tokens(3),
      totalCostUSD: expect.closeTo(0.006, 9),
      conditions: [{ type: "Ready", status: "True", reason: "Succeeded", message: expect.any(String) }],
      steps: [
        {
          name: "a",
          phase: "Succeeded",
          output: "pear",
          ...timed,
          tokenUsage: tokens(2),
          costUSD: 0.004,
          validationAttempts: 1,
          validationMessage: "a stone",
        },
        { name: "skipped", phase: "Skipped", output: "" },
        { name: "b", phase: "Succeeded", output: "Pear", ...timed, tokenUsage: tokens(1), costUSD: 0.002 },
      ],
    });
    const { roles, pipeline: steps, output } = team.spec;
    expect(run.spec).toEqual({
      teamRef: "crew",
      teamGeneration: 1,
      input: { tone: "dry" },
      roles,
      pipeline: steps,
      output,
      timeoutSeconds: 60,
    });
    expect(run).toMatchObject({ id: "r", ...run.status });
  });

  test.each([
    [{ "gpt-4o": { input: 1, output: 10 } }],
    [(_, input, output) => (input + 10 * output) / 1e6],
    [() => 0.002],
    [(_, input, output) => (input > 200_000 ? 99 : (input + 10 * output) / 1e6)],
  ])("takes costs in form %#", async (costs) => {
    expect((await play(pipeline([{ role: "a" }]), [counted("x")], { costs })).run.totalCostUSD).toBe(0.002);
  });

  test.each([
    [{ costs: new Map([["gpt-4o", { input: 1, output: 10 }]]) }, "costs must give"],
    [{ costs: { "gpt-4o": [1, 10] } }, "gpt-4o must be an object"],
    [{ costs: { cost: () => 1 } }, "cost must be an object"],
    [{ provider: () => "pear" }, "provider must be a string or an object"],
    [{ noMcp: null }, "noMcp must be true or false"],
  ])("refuses the unknown spelling %#", async (options, message) => {
    await expect(runTeam(pipeline([{ role: "a" }]), options)).rejects.toThrow(message);
  });

  test("a function of costs that gives no dollars fails its step", async () => {
    const { step } = await play(pipeline([{ role: "a" }]), [counted("x")], { costs: (_, usage) => usage.total * 2 });
    expect(step("a")).toMatchObject({ phase: "Failed", message: expect.stringContaining("the call's dollars") });
  });

  test("names a verdict that is none", async () => {
    const { step } = await play(pipeline([{ role: "a", validate: { semantic: "?" } }]), ["x"], {
      semanticValidate: () => ({ fine: true }),
    });
    expect(step("a").message).toContain("semanticValidate must give text, a boolean or { valid, reason }");
  });

  test.each([
    [true, "Succeeded"],
    [false, "Failed"],
    [{ valid: false, reason: "No." }, "Failed"],
  ])("takes the verdict %j", async (verdict, phase) => {
    const { run } = await play(pipeline([{ role: "a", validate: { semantic: "?" } }]), ["x"], {
      semanticValidate: async () => verdict,
    });
    expect(run.phase).toBe(phase);
  });

  test("takes a team and its agents in any form", async () => {
    const team = pipeline([{ role: "a" }], { roles: [{ name: "a", arkAgent: "x" }], output: "{{ .steps.a.output }}" });
    const x = agent("x");
    const forms = [
      [team, [x]],
      [team.spec, { x: x.spec }],
      [stringify(team), new Map([["x", x]])],
      [fileOf(team), fileOf(x)],
      [pathToFileURL(fileOf(team)), pathToFileURL(fileOf(x))],
      [[team, x]],
      [await load([fileOf(x), fileOf(team)])],
    ];
    for (const [source, agents] of forms)
      expect((await runTeam(source, { agents, provider: "mock" })).output).toBe("mock response");
  });

  test("is cancelled by its signal, also before it starts", async () => {
    const team = pipeline([{ role: "a" }, { role: "b", dependsOn: ["a"] }]);
    const stop = new AbortController();
    const { run, phases, events } = await play(team, (call) => (stop.abort(), never(call)), { signal: stop.signal });
    expect(events.map(({ step, phase }) => `${step} ${phase}`)).toEqual(["a Running", "a Failed"]);
    expect([run.phase, run.conditions[0].reason, phases]).toEqual([
      "Failed",
      "Cancelled",
      { a: "Failed", b: "Pending" },
    ]);

    const early = await play(team, {}, { signal: stop.signal });
    expect([early.calls, early.run.conditions[0].reason, early.phases]).toEqual([
      [],
      "Cancelled",
      { a: "Pending", b: "Pending" },
    ]);
  });

  test("refuses a missing input, and throws what onEvent throws", async () => {
    const team = pipeline([{ role: "a" }], { inputs: [{ name: "topic", required: true }] });
    await expect(play(team)).rejects.toMatchObject({
      code: "INVALID_INPUT",
      message: expect.stringContaining('"topic"'),
    });
    await expect(
      play(team, never, { input: "tea", onEvent: () => Promise.reject(new Error("Mine.")) }),
    ).rejects.toThrow("Mine.");
  });

  test("attaches to a stored run by its id", async () => {
    const [team, options] = [
      pipeline([{ role: "a" }], { output: "{{ .steps.a.output }}" }),
      { id: "r", data: temporaryFolder() },
    ];
    await play(team, ["first"], options);
    const { run, calls } = await play(team, ["second"], options);
    expect([run.output, calls]).toEqual(["first", []]);
  });
});
