import { load } from "troupe";
import { scriptedModel, simulate } from "troupe/testing";
import { expect, test } from "vitest";
import { compileRecipe } from "../../../packages/host/files/compile.ts";
import { host } from "../../../packages/troupe/extensions.ts";
import { asking, eventsOf, packOf, prompt, saved, simulated } from "./support.ts";

const blocking = (type, params, more = {}) => ({ type, params, fail_on_violation: true, ...more });
const BANNED = blocking("banned_words", { words: ["refund", "can't help", "退款"] });
const guarded = (validators, step = asking("a")) =>
  packOf([step], { prompts: { ask: prompt("Answer.", { validators, tools: ["echo"] }) } });

test.each([
  [BANNED, "A REFUND, then.", "It is refundable."],
  [BANNED, "I can’t\nhelp.", "I can help."],
  [BANNED, "我们会退款的", "好"],
  [BANNED, '{"a":"No.\\nRefund"}', "{}"],
  [blocking("max_length", { max_characters: 3 }), "four", "😀😀😀"],
  [blocking("min_length", { min_characters: 3 }), "no", "yes"],
  [blocking("length", { max_tokens: 5 }), { text: "x", usage: { inputTokens: 1, outputTokens: 6 } }, "x"],
  [blocking("max_sentences", { max_sentences: 2 }), "One. Two! Three", "It is 2.5 kg. Yes."],
  [blocking("regex_match", { pattern: "^[A-Z]" }), "hello", "Hello"],
  [blocking("regex_match", { pattern: "(?i)secret", must_match: false }), "A Secret", "Nothing"],
])("%j sends %j back to the model", async (validator, bad, good) => {
  const { output, calls } = await simulated(guarded([validator]), "hi", { script: [bad, good] });
  expect([output, calls.length]).toEqual([good, 2]);
});

test("a model that keeps breaking a validator fails its step, with the validator's message", async () => {
  const pack = guarded([{ ...BANNED, message: "Promise nothing." }]);
  const { error } = await simulated(pack, "hi", { script: ["refund", "refund", "refund"] });
  expect(error).toMatchObject({ code: "VALIDATION_FAILED", message: expect.stringContaining("Promise nothing.") });
});

test("the arguments that end an agent are checked too", async () => {
  const step = asking("a", { kind: "agent", tools: ["echo"], termination: { tool_called: "echo" } });
  const script = [{ toolCalls: [{ name: "echo", arguments: { say: "A refund" } }] }];
  const { error } = await simulated(guarded([BANNED], step), "hi", { script, tools: { echo: (args) => args } });
  expect(error.code).toBe("VALIDATION_FAILED");
});

test("a validator that does not block is recorded, and a disabled one is not", async () => {
  const validators = [{ ...BANNED, fail_on_violation: undefined }, blocking("custom", {}, { enabled: false })];
  const { output, run } = await simulated(guarded(validators), "hi", { script: ["refund"] });
  expect(output).toBe("refund");
  expect((await eventsOf(run)).filter(({ name }) => name.endsWith("violated"))).toMatchObject([
    { data: { step_id: "a", type: "banned_words" } },
  ]);
});

test.each([
  [blocking("pii_detection"), 'Troupe cannot apply a "pii_detection" validator'],
  [blocking("banned_words", { word: ["a"] }), 'Unknown key "word"'],
  [blocking("banned_words"), '"words" is missing'],
  [blocking("max_length", {}), '"params" needs min_characters'],
  [blocking("regex_match", { pattern: "(?=a)" }), "cannot be read"],
  [{ type: "banned_words", fail_on_violations: true }, 'Unknown key "fail_on_violations"'],
])("%j is refused at its place", (validator, problem) =>
  expect(load(saved({ "pack.json": guarded([validator]) }))).rejects.toThrow(
    new RegExp(`pack\\.json:\\d\\d:\\d+: .*${problem}`),
  ),
);

test("an unknown validator stops nothing if it does not block, or if no step uses its prompt", async () => {
  const pack = guarded([{ type: "sentiment" }]);
  pack.prompts.unused = prompt("Bill.", { validators: [blocking("pii_detection")] });
  const warnings = [];
  await load(saved({ "pack.json": pack }), { onWarning: ({ message }) => warnings.push(message) });
  expect(warnings).toEqual(['Troupe cannot apply a "sentiment" validator.']);
});

test("an Arena's validators block by default", async () => {
  const { compositions } = packOf([asking("a")]);
  const validators = [{ type: "banned_words", params: { words: ["refund"] } }];
  const file = saved({
    "arena.json": { kind: "Arena", spec: { prompt_configs: [{ file: "ask.json" }], compositions } },
    "ask.json": { kind: "PromptConfig", spec: { task_type: "ask", system_template: "Answer.", validators } },
  });
  expect(await simulate(await load(file), "hi", scriptedModel(["refund", "no"]).settings).output()).toBe("no");
});

test("a stored source keeps its validators, and one that was stored without them still compiles", async () => {
  const services = { get: () => [] };
  const { recipe } = await load(saved({ "pack.json": guarded([BANNED]) }));
  expect(recipe.options).toEqual({ composition: "main", validates: true });
  const documents = JSON.stringify([guarded([blocking("pii_detection")])]);
  await expect(compileRecipe(host, { ...recipe, documents }, services)).rejects.toThrow("pii_detection");
  const earlier = await compileRecipe(host, { ...recipe, documents, options: { composition: "main" } }, services);
  expect(earlier.name).toBe("main");
});
