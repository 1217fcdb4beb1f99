import { readFileSync } from "node:fs";
import { open } from "troupe";
import { expect, onTestFinished, test } from "vitest";
import { edges, node, run } from "./support.ts";

const input = { zero: 0, huge: 1e308, limit: Infinity };

test.each([
  "{{ 1 / input.zero }}",
  "{{ 0 / input.zero }}",
  "{{ 1 % input.zero }}",
  "{{ -input.huge * 10 }}",
  "{{ $sum([input.huge, input.huge]) }}",
  "{{ [input.huge, input.huge] ~> $sum }}",
  "{{ $average([input.huge, input.huge]) }}",
  "{{ 1 / input.zero > 5 }}",
  "{{ $map([1, 0], function($n) { { 'share': 1 / $n } }) }}",
  "It is {{ 1 / input.zero }}",
])("%s fails its node", async (value) => {
  const { trace, error } = await run({ nodes: [node("a", { value })] }, { input });
  expect([trace, error.code]).toEqual(["!a", "EXPRESSION_FAILED"]);
  expect(error.message).toMatch(/It calculates (-?Infinity|NaN): it divides by zero/);
});

test("so does a condition, and the flow's output", async () => {
  const nodes = [node("a"), node("b")];
  expect((await run({ nodes, edges: edges("a b pass 1 / input.zero > 5") }, { input })).trace).toBe("a !b");
  expect((await run({ nodes, output: "{{ 1 / input.zero }}" }, { input })).error.code).toBe("EXPRESSION_FAILED");
});

test("a division that is guarded passes, and so does the data's own Infinity", async () => {
  const output = ["{{ input.zero = 0 ? null : 1 / input.zero }}", "{{ input.limit }}"];
  expect((await run({ nodes: [node("a")], output }, { input })).output).toEqual([null, Infinity]);
});

test("a run of 0.1.0 that waits to do an action with Infinity finishes", async () => {
  const adapters = { "probe.confirmed": { destructive: true, run: (fields) => fields } };
  const troupe = await open({ data: ":memory:", logLevel: "error", adapters });
  onTestFinished(() => troupe.close());
  const stored = await troupe.import(readFileSync(new URL("begun-with-infinity.troupe", import.meta.url)));
  await troupe.hostFiles();
  await stored.answer((await stored.settled()).questions[0].id, true);
  expect(await stored.output()).toEqual({ value: Infinity });
});
