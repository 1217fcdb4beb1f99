import { describe, expect, test } from "vitest";
import * as flows from "../fixtures/faults.mjs";
import { BACKENDS, shortenLease } from "../support/stores.ts";
import { eventOf, eventsOf, newWorld } from "../support/world.ts";

describe.each(BACKENDS)("after SIGKILL and a new process, %s", (backend) => {
  async function running(workflow, input?) {
    shortenLease();
    const world = await newWorld(backend, "faults.mjs");
    await world.startNode();
    return { ...world, run: await world.start(workflow, input) };
  }

  test("a child workflow's finished work is not repeated", async () => {
    const { run, restart, marks } = await running(flows.parent);
    const { questions } = await run.settled();
    await restart();
    await run.answer(questions[0].id, "yes");
    expect(await run.output()).toBe("yes");
    expect(marks()).toEqual(["counted"]);
    expect(await eventsOf(run, "question.asked")).toMatchObject([{ path: "child/bump", data: "Go on?" }]);
  });

  test("half a join is kept, and it fires once", { tags: "slow" }, async () => {
    const { run, restart, marks, openGate } = await running(flows.halfJoin, 0);
    await eventOf(run, { type: "executor.completed", executor: "a" });
    await restart();
    openGate("b");
    expect((await run.result()).outputs).toEqual([["A", "B"]]);
    expect(marks()).toEqual(["met"]);
  });

  test("a state of 20 MB resumes", { tags: "slow" }, async () => {
    const { run, restart } = await running(flows.large, 20);
    const { questions } = await run.settled();
    await restart();
    await run.answer(questions[0].id, true);
    expect(await run.output()).toBe(20 * 2 ** 20);
  });

  test("values keep their types in messages, state and steps", { tags: "slow" }, async () => {
    const { run, restart } = await running(flows.values);
    const { questions } = await run.settled();
    await restart();
    await run.answer(questions[0].id, true);
    const same = flows.awkward();
    expect(await run.output()).toStrictEqual({ message: same, state: same, stepped: same, sameInHandler: true });
  });

  test("each answer reaches its own asker", { tags: "slow" }, async () => {
    const { run, restart } = await running(flows.twoAskers, 0);
    const [first, second] = (await run.settled()).questions;
    expect(first.id).not.toBe(second.id);
    await run.answer(second.id, `for ${second.question}`);
    await restart();
    expect((await run.settled()).questions).toEqual([first]);
    await run.answer(first.id, `for ${first.question}`);
    expect(await run.output()).toEqual(["for left", "for right"]);
  });

  test("replay takes the same path", async () => {
    const { run, restart, marks, openGate } = await running(flows.replayed);
    await eventOf(run, { type: "step.completed" });
    openGate("slow");
    const { data: seen } = await eventOf(run, { type: "custom", name: "seen" });
    expect(seen).toMatchObject({ winner: "sleep", twins: ["slow", "quick"], order: ["quick", "slow"], level: "first" });

    await eventOf(run, { type: "question.withdrawn" });
    await run.signal("change");
    await eventOf(run, { type: "executor.completed", executor: "changer" });
    await restart();
    await run.signal("finish");
    expect(await run.result()).toMatchObject({ status: "done", outputs: [{ seen, levelNow: "second" }] });
    expect(marks()).toEqual(["quick", "slow"]);
    expect(await eventsOf(run, "custom")).toHaveLength(1);
  });

  test.each(["before", "after"])(
    "a machine's timer fires once when restored %s its deadline",
    { tags: "slow" },
    async (when) => {
      const { run, killAll, startNode } = await running(flows.timer, { type: "start" });
      await eventOf(run, { type: "executor.completed" });
      const [{ until }] = (await run.status()).waiting;
      await expect.poll(Date.now).toBeGreaterThanOrEqual(until - 600);
      await killAll();
      if (when === "after") await expect.poll(Date.now).toBeGreaterThan(until);
      await startNode();

      const { outputs } = await run.result();
      expect(outputs).toHaveLength(1);
      expect(outputs[0].firedAt).toBeGreaterThanOrEqual(until);
      // One turn set the timer and one fired it: restoring did not start it afresh.
      expect(await eventsOf(run, "executor.completed")).toHaveLength(2);
    },
  );

  test("a machine's children go on, and only the one in flight repeats", { tags: "slow" }, async () => {
    const { run, restart, marks, marked, openGate } = await running(flows.children);
    openGate("one");
    await marked("began two");
    await restart();
    openGate("two");
    expect(await run.output()).toBe("managed");
    expect(marks()).toEqual(["began one", "began two", "began two"]);
  });

  test("calls to executors that only their caller has go on", { tags: "slow" }, async () => {
    const { run, restart, marks } = await running(flows.guests, 10);
    const { questions } = await run.settled();
    for (const { id, question } of questions) {
      await restart();
      await run.answer(id, question);
    }
    expect(await run.output()).toEqual([10, 40]);
    expect(marks().sort()).toEqual(["began 1", "began 2"]);
  });
});
