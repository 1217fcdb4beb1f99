import { calcPrice } from "@pydantic/genai-prices";
import { agent, workflow } from "troupe";
import { scriptedModel, simulate } from "troupe/testing";
import { expect, test } from "vitest";
import { modelServer } from "../support/model-servers.ts";
import { alone, look, runAgent, runCall } from "./support.ts";

const usage = { inputTokens: 100, outputTokens: 10 };
const prices = { big: { input: 10_000, output: 100_000 } };

test.each([
  ["openai", "gpt-4o-mini-2024-07-18", {}, 0.75],
  ["anthropic", "claude-haiku-4-5-20251001", {}, 6],
  ["openai", "gpt-4o-acme", {}, null],
  ["openai", "house-model", {}, null],
  ["openai", "House-Model-2", { house: { input: 9, output: 9 }, "openai/house-model": { input: 1, output: 2 } }, 3],
  ["openai", "gpt-4o", (model) => ({ input: model.length, output: 0 }), 6],
  ["local", "house-model", {}, 0],
])("a million tokens each way on %s/%s (%#)", async (provider, model, prices, costUsd) => {
  const server = await modelServer(provider, [{ text: "Hello.", usage: [1e6, 1e6] }]);
  const result = await runCall({ provider, model }, { ...server.settings, prices });
  expect([result.usage.costUsd, result.output.usage.costUsd]).toEqual([costUsd, costUsd]);
});

test("usage counts rejected replies, judges and children, also by step", async () => {
  const child = alone(agent({ id: "child", model: "big" }));
  const parent = agent({ id: "parent", model: "big", validate: { judge: "It is kind." } });
  const replies = ["Rude.", "INVALID: rude", "Kind.", "VALID", "Thanks."].map((text) => ({ text, usage }));
  const graph = workflow("family").start(parent).edge(parent, child).build();
  const result = await simulate(graph, "Hello", { ...scriptedModel(replies).settings, prices }).result();

  expect(result.usage).toMatchObject({ inputTokens: 500, outputTokens: 50, totalTokens: 550, costUsd: 10 });
  expect(result.usage.byStep).toMatchObject({ parent: { costUsd: 8 }, "alone/child": { costUsd: 2 } });
});

test.each([{ totalTokens: 400 }, { costUsd: 7 }])(
  "the budget %j stops a loop, on its children's usage too",
  async (budget) => {
    const model = scriptedModel({
      boss: { toolCalls: [{ name: "child", arguments: { input: "More." } }], usage },
      child: { text: "Done.", usage },
    });
    const boss = agent({ id: "boss", model: "big", tools: [agent({ id: "child", model: "big" })] });
    const result = await simulate(alone(boss), "Go.", { ...model.settings, prices, budget }).result();

    expect(result).toMatchObject({ status: "failed", error: { code: "BUDGET_EXCEEDED" }, usage: { totalTokens: 440 } });
    expect(model.calls.map(({ executor }) => executor)).toEqual(["boss", "child", "boss", "child"]);
  },
);

test("a budget of money cannot be kept with a model that has no price", async () => {
  const server = await modelServer("openai", ["Hello."]);
  const { error } = await runCall({ model: "openai/house-model" }, { ...server.settings, budget: { costUsd: 1 } });
  expect(error).toMatchObject({ code: "BUDGET_EXCEEDED", message: expect.stringContaining("Give its price") });
});

test.each([{ tokens: 150 }, { maxTokens: 150 }, { usd: 150 }, { maxCostUsd: 150 }])(
  "a budget spelt %j is kept",
  async (budget) => {
    const model = scriptedModel(() => ({
      toolCalls: [{ name: "more" }],
      usage: { inputTokens: 100, outputTokens: 0 },
    }));
    const spender = alone(agent({ id: "spender", price: { input: 1e6, output: 0 } }));
    const { error } = await simulate(spender, "Go", { ...model.settings, budget }).result();
    expect([error.code, model.calls.length]).toEqual(["BUDGET_EXCEEDED", 2]);
  },
);

test("a call that was refused has used nothing", async () => {
  const { error, usage } = await runCall({ model: "local/qwen3" }, { allowLocal: false });
  expect(error.code).toBe("LOCAL_DISABLED");
  expect(usage).toMatchObject({ inputTokens: 0, outputTokens: 0, costUsd: 0 });
});

test.each([
  ["anthropic", "claude-sonnet-5-5", 100_000],
  ["openai", "gpt-5.3-codex", 100_000],
  ["openai", "gpt-5.6-terra", 100_000],
  ["openai", "gpt-5.6-terra", 400_000],
  ["gemini", "gemini-3.1-pro-preview", 400_000],
  ["deepseek", "deepseek-v4-pro", 100_000],
])(
  "%s's %s has its list price for %i tokens, in their tier and less what was cached",
  async (provider, model, input) => {
    const server = await modelServer(provider, [{ text: "Hello.", usage: [input, 1000, 80_000, 600] }]);
    const { usage } = await runCall({ provider, model }, { ...server.settings, budget: { costUsd: 5 } });
    const listed = (more) => calcPrice({ input_tokens: input, output_tokens: 1000, ...more }, model).total_price;

    expect(usage).toMatchObject({
      inputTokens: input,
      outputTokens: 1000,
      cachedInputTokens: 80_000,
      reasoningTokens: 600,
    });
    expect(usage.costUsd).toBeCloseTo(listed({ cache_read_tokens: 80_000 }), 9);
    expect(usage.costUsd).toBeLessThan(listed());
  },
);

test("a price of one's own may have a rate for cached input", async () => {
  const server = await modelServer("anthropic", () => ({ text: "Hello.", usage: [3e6, 0, 2e6] }));
  const costWith = async (price) =>
    (await runCall({ model: "claude-sonnet-5-5" }, { ...server.settings, prices: { claude: price } })).usage.costUsd;
  expect([await costWith({ input: 10, output: 0 }), await costWith({ input: 10, output: 0, cachedInput: 1 })]).toEqual([
    30, 12,
  ]);
});

test.each([
  [{}, 0],
  [{ tools: [look] }, 2],
  [{ key: "one" }, 2],
  [{ tools: [look], cache: false }, 0],
])("Claude caches in tool loops and conversations only (%#)", async (options, points) => {
  const server = await modelServer("anthropic", ["Hello."]);
  await runAgent({ model: "claude-sonnet-5-5", instructions: "Be brief.", ...options }, "Hi", server.settings);
  expect(JSON.stringify(server.requests[0].body).split("cache_control")).toHaveLength(points + 1);
});
