import { agent, open, tool } from "troupe";
import { describe, expect, onTestFinished, test } from "vitest";
import { modelServer } from "../support/model-servers.ts";
import { alone, look, LOOKING, REASONERS, runAgent, runCall, watchAgent } from "./support.ts";

async function node(settings) {
  const troupe = await open({ data: ":memory:", logLevel: "silent", ...settings });
  onTestFinished(() => troupe.close());
  return troupe;
}

test.each([
  ["openai", "gpt-5.3-codex", "high", { reasoning: { effort: "high", summary: "auto" }, store: false }],
  ["openai", "gpt-6-sol", "none", { reasoning_effort: "none" }],
  ["anthropic", "claude-sonnet-5-5", "medium", { thinking: { type: "adaptive" }, output_config: { effort: "medium" } }],
  ["anthropic", "claude-haiku-5-5", "none", { thinking: { type: "disabled" } }],
  ["anthropic", "claude-haiku-4-5", "low", { thinking: { type: "enabled", budget_tokens: 2048 } }],
  ["gemini", "gemini-3.8-flash", "low", { generationConfig: { thinkingConfig: { thinkingLevel: "low" } } }],
  ["gemini", "gemini-2.5-flash", "none", { generationConfig: { thinkingConfig: { thinkingBudget: 0 } } }],
  ["deepseek", "deepseek/deepseek-v4-pro", "none", { thinking: { type: "disabled" } }],
  ["mistral", "mistral-small-latest", "low", { reasoning_effort: "high" }],
  ["local", "local/qwen3", "medium", { reasoning_effort: "medium" }],
])("%s's %s is asked for the reasoning %s in its own words", async (provider, model, reasoning, body) => {
  const server = await modelServer(provider, [{ thinking: "Hm.", text: "Yes." }]);
  expect((await runCall({ model, reasoning }, server.settings)).output.text).toBe("Yes.");
  expect(server.requests.map((request) => request.body)).toMatchObject([body]);
});

test.each([
  ["openai", "gpt-6-astra"],
  ["gemini", "gemini-3.8-flash"],
])("%s's %s, which cannot do without reasoning, does the least", async (provider, model) => {
  const server = await modelServer(provider, ["Yes."]);
  const { output, ignored } = await watchAgent({ model, reasoning: "none" }, "Well?", server.settings);
  expect([output, ignored]).toMatchObject(["Yes.", [{ setting: "reasoning" }]]);
  expect(JSON.stringify(server.requests[1].body)).toContain('"low"');
});

describe.each(REASONERS)("%s", (provider, model) => {
  test.each([true, false])("reasoning has its own events, and goes back as it came (stream: %s)", async (stream) => {
    const thinking = "I should look for [EMAIL_1].";
    const server = await modelServer(provider, [{ ...LOOKING, thinking, text: "Wait." }, "Seen."]);
    const troupe = await node({ ...server.settings, stream });
    const run = await troupe.start(alone(agent({ id: "a", model, tools: [look] })), "Find ada@example.com.");
    const live = { token: [], reasoning: [] };
    for await (const { type, name, data } of run.events()) if (type === "live") live[name].push(data);

    const textOf = (events) => events.map(({ delta }) => delta).join("");
    expect([textOf(live.reasoning), textOf(live.token)]).toEqual(["I should look for ada@example.com.", "Wait.Seen."]);
    expect(live.reasoning.filter(({ done }) => done)).toEqual([live.reasoning.at(-1)]);
    expect(JSON.stringify(server.requests[1].body)).toMatch(/I should look for \[EMAIL_1\]/);
    expect(JSON.stringify(server.requests)).not.toContain("ada@");
    expect(server.refusals).toEqual([]);
  });

  test("a conversation outlives its window, and reasoning from before a move is left out", async () => {
    const server = await modelServer(provider, (_, n) =>
      n % 2 ? { thinking: "So.", text: "Seen." } : { ...LOOKING, thinking: `Thought ${n}.` },
    );
    const chat = agent({ id: "chat", model, key: "one", tools: [look], window: 8 });
    const troupe = await node(server.settings);
    await troupe.host(chat);
    for (let n = 0; n < 4; n++) expect(await troupe.call(chat, `Question ${n}`)).toBe("Seen.");

    const thoughtsIn = (index) => JSON.stringify(server.requests[index].body).match(/Thought \d/g) ?? [];
    expect([5, 6, 7].map(thoughtsIn)).toEqual([["Thought 0", "Thought 2", "Thought 4"], [], ["Thought 6"]]);
    expect(server.refusals).toEqual([]);
  });
});

test("a rejected reply, a named tool and a fork with other instructions leave Claude no thinking that it refuses", async () => {
  const other = tool({ ...look.spec, name: "other" });
  const server = await modelServer("anthropic", ({ messages }) =>
    messages.length === 1 ? LOOKING : { thinking: "So.", text: messages.length === 3 ? "No" : "Seen." },
  );
  const options = {
    model: "claude-sonnet-5-5",
    tools: [look, other],
    toolChoice: { name: "look" },
    validate: { contains: "Seen" },
  };
  const troupe = await node(server.settings);
  const graph = alone(agent({ id: "a", ...options, instructions: ({ tone }) => `Be ${tone}.` }));
  const run = await troupe.start(graph, "Look.", { params: { tone: "brief" } });
  expect(await run.output()).toBe("Seen.");

  const second = (await run.history()).filter(({ type, step }) => type === "step.completed" && step === "model")[1];
  expect(await (await run.fork({ at: second.seq + 1, params: { tone: "kind" } })).output()).toBe("Seen.");
  expect(server.requests.at(-1).body).toMatchObject({ system: [{ text: "Be kind." }], messages: { length: 5 } });
  expect(server.refusals).toEqual([]);
});

test("reasoning that a provider refuses after all is left out, once and for good", async () => {
  const refusal = { status: 400, message: "The encrypted content could not be verified." };
  const server = await modelServer("openai", [
    { ...LOOKING, thinking: "Old." },
    refusal,
    { ...LOOKING, thinking: "New." },
    "Seen.",
  ]);
  expect((await runAgent({ model: "gpt-6-sol", tools: [look] }, "Look.", server.settings)).output).toBe("Seen.");
  expect(server.requests.map(({ body }) => JSON.stringify(body).match(/Old\.|New\./g))).toEqual([
    null,
    ["Old."],
    null,
    ["New."],
  ]);
});
