import { expect, onTestFinished, test, vi } from "vitest";
import { Intake } from "./intake.ts";

test("a fetch that fails after the next look has come due is tried again", async () => {
  const fetches = [];
  const commands = {
    lanes: async () => [{ queue: "queue", lane: "0" }],
    bringForward: () => new Promise((_, reject) => fetches.push(reject)),
  };
  const backend = { commands, pollMs: 5, bus: { subscribe: () => () => {} } };
  const env = { backend, slots: 1, logger: () => ({ warn: () => {} }) };
  const intake = new Intake(
    env,
    { fetchingFor: () => 1 },
    () => [],
    () => true,
  );
  onTestFinished(() => intake.stop());
  const look = vi.spyOn(intake, "look");
  intake.look();
  await expect.poll(() => [fetches.length, look.mock.calls.length]).toEqual([1, 2]);
  fetches[0](new Error("The store did not answer."));
  await expect.poll(() => fetches).toHaveLength(2);
});
