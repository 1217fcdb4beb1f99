import { agent, executor, open, sequential, tool, workflow } from "troupe";
import { simulate } from "troupe/testing";
import { expect, test } from "vitest";
import { z } from "zod";

const generate = () => "text";

test.each([
  [{ providers: [{ name: "own", generate }] }, "providers must be an object"],
  [{ providers: { own: generate } }, "needs a generate function"],
  [{ sanitizer: (text) => text }, "sanitizer must be"],
  [{ sanitizer: { rules: { name: "pin", pattern: /PIN/ } } }, "rules must be a list"],
])("open refuses the form %#, which the manual does not show", async (options, message) => {
  await expect(open({ data: ":memory:", ...options })).rejects.toThrow(message);
});

test("a tool's Standard Schema is its input, not its parameters", () => {
  expect(() => tool({ name: "a", parameters: z.object({}), run: generate })).toThrow("Standard Schema as input");
});

test("a pattern takes one list of agents", () => {
  const [a, b] = [agent({ id: "a" }), agent({ id: "b" })];
  expect(() => sequential({ agents: [a], participants: [b] })).toThrow("not both");
});

const charging = (usage, options) =>
  workflow("w", options)
    .start(executor({ id: "a", execute: (_, ctx) => ctx.charge(usage) }))
    .build();

test("a budget with a retired name is refused, since it would bound nothing", async () => {
  expect(() => charging({}, { budget: { maxUsd: 1 } })).toThrow("Use costUsd");
  await expect(simulate(charging({}), null, { budget: { maxTotalTokens: 1 } }).result()).rejects.toThrow(
    "Use totalTokens",
  );
});

test.each([
  [{ costUsd: 9 }, "failed"],
  [{ cost: 1, costUsd: 9 }, "done"],
])("a budget's cost is the run's own amount if it charges one: %j", async (usage, status) => {
  expect(await simulate(charging(usage), null, { budget: { cost: 5 } }).result()).toMatchObject({ status });
});
