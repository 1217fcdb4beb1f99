import { readFileSync } from "node:fs";
import { executor, load, open, workflow } from "troupe";
import { scriptedModel, simulate } from "troupe/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { temporaryFolder } from "../../support/stores.ts";
import { TOO_SLOW, withEnoughTime } from "../../support/time.ts";
import { fileOf, gate, never, pipeline, play, role } from "./support.ts";

describe("limits", () => {
  test("a team's timeout interrupts the step under way", async () => {
    await withEnoughTime(1, async (timeoutSeconds) => {
      const team = pipeline([{ role: "a" }, { role: "b", dependsOn: ["a"] }], { timeoutSeconds });
      const { run, phases, calls, events } = await play(team, { a: never });
      if (calls.length === 0) return TOO_SLOW;
      expect(run.conditions[0].reason).toBe("TimedOut");
      expect(phases).toEqual({ a: "Failed", b: "Failed" });
      expect(calls[0].signal.aborted).toBe(true);
      expect(events[1]).toMatchObject({
        step: "a",
        phase: "Failed",
        err: expect.stringContaining(`timed out after ${timeoutSeconds} s`),
      });
    });
  });

  test("a role's timeout fails its step, with no retry", async () => {
    await withEnoughTime(1, async (timeoutSeconds) => {
      const roles = [role("a", { limits: { timeoutSeconds } })];
      const { step, calls } = await play(pipeline([{ role: "a", validate: { onFailure: "retry" } }], { roles }), never);
      if (calls.length === 0) return TOO_SLOW;
      expect(step("a").message).toBe(`"a" timed out after ${timeoutSeconds} s, which is its limits.timeoutSeconds.`);
      expect(calls).toHaveLength(1);
    });
  });

  test("maxTokens allows no further call once it is passed, and interrupts those under way", async () => {
    const reply = { text: "x", usage: { inputTokens: 90, outputTokens: 10 } };
    const steps = [{ role: "a" }, { role: "b" }, { role: "c", dependsOn: ["a"] }];
    expect((await play(pipeline(steps, { maxTokens: 300 }), () => reply)).run.phase).toBe("Succeeded");

    const tight = await play(pipeline(steps, { maxTokens: 99 }), () => reply);
    expect([tight.run.totalTokenUsage.totalTokens, tight.run.conditions[0].reason]).toEqual([100, "BudgetExceeded"]);

    const { open, opened } = gate();
    const { run, phases, callsOf } = await play(pipeline(steps, { maxTokens: 99_999 }), {
      a: () => opened,
      b: (call) => (open({ text: "x", usage: { inputTokens: 90, outputTokens: 99_910 } }), never(call)),
    });
    expect(run.conditions[0]).toMatchObject({
      reason: "BudgetExceeded",
      message: expect.stringContaining("100000 tokens"),
    });
    // The call that was interrupted counts with its prompt.
    expect(run.totalTokenUsage.totalTokens).toBeGreaterThan(100_000);
    expect(phases).toMatchObject({ b: "Failed", c: "Pending" });
    expect(callsOf("b")[0].signal.aborted).toBe(true);
  });

  test.each([
    ["cancelled", "cancelled", (run) => run.cancel()],
    ["over its own budget", "failed", (_, answer) => answer({ text: "x", usage: { inputTokens: 9, outputTokens: 9 } })],
  ])("a run that is %s shows no step as running", async (_, status, stop) => {
    const [asked, reply] = [gate(), gate()];
    const team = await load(fileOf(pipeline([{ role: "a" }, { role: "b", dependsOn: ["a"] }])));
    const { settings } = scriptedModel(() => (asked.open(), reply.opened));
    const troupe = await open({ data: ":memory:", logLevel: "silent", ...settings });
    onTestFinished(() => troupe.close({ graceMs: 0 }));
    const run = await troupe.start(team, {}, { budget: { totalTokens: 10 } });
    await asked.opened;
    await expect.poll(async () => (await run.status()).steps[0].phase).toBe("Running");
    await stop(run, reply.open);
    expect(await run.result()).toMatchObject({
      status,
      steps: [{ phase: "Failed", message: "The run was stopped." }, { phase: "Pending" }],
    });
  });

  test.each([
    ["an agent's", { roles: [role("a", { limits: { maxDailyTokens: 150 } })] }],
    ["a team's", { limits: { maxDailyTokens: 150 } }],
  ])("%s daily budget refuses tasks across runs", async (_, spec) => {
    const data = temporaryFolder();
    const once = async () =>
      (
        await play(
          pipeline([{ role: "a" }], spec),
          () => ({ text: "x", usage: { inputTokens: 100, outputTokens: 0 } }),
          { data },
        )
      ).run;
    expect([(await once()).phase, (await once()).phase]).toEqual(["Succeeded", "Succeeded"]);
    expect((await once()).conditions[0]).toMatchObject({
      reason: "BudgetExceeded",
      message: expect.stringContaining("200 of its 150 daily tokens"),
    });
  });

  const costing = (inputTokens) => async () => {
    await new Promise(setImmediate);
    return { text: "VALID", usage: { inputTokens, outputTokens: 0 } };
  };

  test.each([
    ["an agent's", { roles: [role("a", { limits: { maxDailyTokens: 250, maxTokensPerCall: 100 } })] }],
    ["a team's", { roles: [role("a", { limits: { maxTokensPerCall: 100 } })], limits: { maxDailyTokens: 250 } }],
  ])("parallel runs pass %s daily budget by one call at most", async (_, spec) => {
    const steps = ["1", "2", "3"].map((name) => ({ name, role: "a" }));
    const team = await load(fileOf(pipeline(steps, spec)));
    const model = scriptedModel(costing(100));
    const troupe = await open({ data: ":memory:", logLevel: "silent", ...model.settings });
    onTestFinished(() => troupe.close({ graceMs: 0 }));
    const results = await Promise.all([1, 2, 3, 4].map(async () => (await troupe.start(team, {})).result()));
    expect(model.calls).toHaveLength(3);
    const failed = results.filter(({ status }) => status === "failed");
    expect(failed.length).toBeGreaterThanOrEqual(3);
    for (const { conditions } of failed)
      expect(conditions[0]).toMatchObject({
        reason: "BudgetExceeded",
        message: expect.stringContaining("300 of its 250"),
      });
  });

  test("calls that fit a daily budget run side by side", async () => {
    const { open, opened } = gate();
    const team = pipeline([{ role: "a" }, { role: "b" }], { limits: { maxDailyTokens: 1_000_000 } });
    const { run } = await play(team, { a: () => opened, b: () => (open("x"), "y") });
    expect(run.phase).toBe("Succeeded");
  });

  test("a daily budget ends a task's tool loop, and counts judges", async () => {
    const limits = { maxDailyTokens: 150 };
    const looping = () => ({ toolCalls: [{ name: "more" }], usage: { inputTokens: 100, outputTokens: 0 } });
    const loop = await play(pipeline([{ role: "a" }], { limits }), looping);
    expect([loop.calls.length, loop.run.conditions[0].reason]).toEqual([2, "BudgetExceeded"]);

    const steps = [
      { role: "a", validate: { semantic: "Good?" } },
      { role: "b", dependsOn: ["a"] },
    ];
    const judged = await play(pipeline(steps, { limits }), costing(100));
    expect([judged.calls.length, judged.run.conditions[0].reason]).toEqual([2, "BudgetExceeded"]);
    const unjudged = await play(pipeline(steps, { limits }), costing(150));
    expect([unjudged.calls.length, unjudged.run.conditions[0].reason]).toEqual([1, "BudgetExceeded"]);
  });

  test("a call that is cancelled gives back its reservation, and counts with its prompt", async () => {
    const team = await load(fileOf(pipeline([{ role: "a" }], { limits: { maxDailyTokens: 100 } })));
    const asked = gate();
    const model = scriptedModel([(call) => (asked.open(), never(call)), costing(100)]);
    const troupe = await open({ data: ":memory:", logLevel: "silent", ...model.settings });
    onTestFinished(() => troupe.close({ graceMs: 0 }));
    const first = await troupe.start(team, {});
    await asked.opened;
    const second = await troupe.start(team, {});
    await first.cancel();
    expect((await second.result()).status).toBe("done");
    const { error } = await (await troupe.start(team, {})).result();
    expect(Number(/used (\d+) of/.exec(error.message)[1])).toBeGreaterThan(100);
  });

  test("a call that a crash cuts off does not wait for its own reservation", async () => {
    const team = await load(fileOf(pipeline([{ role: "a" }], { limits: { maxDailyTokens: 100 }, output: "ran" })));
    const asked = gate();
    const model = scriptedModel([() => (asked.open(), new Promise(() => {})), "x"]);
    const simulation = simulate(team, {}, model.settings);
    const output = simulation.output();
    await asked.opened;
    await simulation.crash();
    expect(await output).toBe("ran");
  });

  test("a task that 0.1.0 left after a call of 100 tokens finishes, and is charged once", async () => {
    const troupe = await open({ data: ":memory:", logLevel: "silent", ...scriptedModel(costing(60)).settings });
    onTestFinished(() => troupe.close({ graceMs: 0 }));
    const stored = await troupe.import(readFileSync(new URL("mid-task.troupe", import.meta.url)));
    await troupe.hostFiles();
    expect(await stored.output()).toBe("VALID");
    const { error } = await (await troupe.start(await stored.workflow(), {})).result();
    expect(error.message).toContain("160 of its 150");
  });

  test("a daily budget is free again after a day", async () => {
    const team = await load(fileOf(pipeline([{ role: "a" }], { limits: { maxDailyTokens: 1 }, output: "ran" })));
    const thrice = executor({
      id: "thrice",
      async execute(_, ctx) {
        const outcomes = [];
        for (const hours of [0, 23, 2]) {
          await ctx.sleep(hours * 3_600_000);
          outcomes.push(await ctx.call(team, {}).catch(({ code }) => code));
        }
        return outcomes;
      },
    });
    const outcomes = await simulate(workflow("days").start(thrice).build(), null, scriptedModel({}).settings).output();
    expect(outcomes).toEqual(["ran", "BUDGET_EXCEEDED", "ran"]);
  });

  test("maxConcurrentTasks bounds an agent's tasks", async () => {
    let [active, most] = [0, 0];
    const steps = ["1", "2", "3", "4"].map((name) => ({ name, role: "a" }));
    const { run } = await play(
      pipeline(steps, { roles: [role("a", { limits: { maxConcurrentTasks: 1 } })] }),
      async () => {
        most = Math.max(most, ++active);
        await new Promise(setImmediate);
        active--;
      },
    );
    expect([run.phase, most]).toEqual(["Succeeded", 1]);
  });
});
