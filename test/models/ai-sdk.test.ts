// Models of the AI SDK, as users make them.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAICompatible as compatible6 } from "@ai-sdk/openai-compatible";
import { createOpenAICompatible as compatible5 } from "openai-compatible-5";
import { createOpenAICompatible as compatible7 } from "openai-compatible-7";
import { agent, tool } from "troupe";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { clerk, major, model as fixtureModel } from "../fixtures/ai-sdk.mjs";
import { KEY, modelServer } from "../support/model-servers.ts";
import { temporaryFolder } from "../support/stores.ts";
import { newWorld } from "../support/world.ts";
import { look, LOOKING, runAgent, runCall, watchAgent } from "./support.ts";

const CLOUD = { allowCloud: true };
const PNG = { type: "file", mediaType: "image/png", data: Buffer.from("89504e47", "hex") };

describe.each([
  [5, compatible5],
  [6, compatible6],
  [7, compatible7],
])("ai %i", (_, create) => {
  async function served(replies) {
    const server = await modelServer("deepseek", replies);
    const provider = create({ name: "acme", baseURL: server.url, apiKey: KEY, includeUsage: true });
    return { server, provider, model: provider("big") };
  }

  test.each([true, false])(
    "tools, reasoning, files, output and usage, behind the sanitizer (stream: %s)",
    async (stream) => {
      const { server, model } = await served([LOOKING, { text: '{"to":"[EMAIL_1]"}', usage: [100, 20, 60, 5] }]);
      const tokens = [];
      const options = {
        model,
        reasoning: "low",
        tools: [tool({ name: "look", run: () => PNG })],
        output: z.object({ to: z.string() }),
        extra: { acme: { top_k: 3 } },
      };
      const settings = {
        ...CLOUD,
        stream,
        prices: { "acme/big": { input: 1e6, output: 0 } },
        tokens: ({ delta }) => delta && tokens.push(delta),
      };
      const { output, usage } = await runAgent(
        options,
        [{ type: "text", text: "Ask ada@example.com." }, PNG],
        settings,
      );

      expect([output, JSON.parse(tokens.join("")), tokens.length > 1]).toEqual([
        { to: "ada@example.com" },
        output,
        stream,
      ]);
      expect(usage).toMatchObject({
        inputTokens: 200,
        outputTokens: 40,
        cachedInputTokens: 60,
        reasoningTokens: 5,
        costUsd: 200,
      });
      const image = { type: "image_url", image_url: { url: "data:image/png;base64,iVBORw==" } };
      expect(server.requests[1].body).toMatchObject({
        reasoning_effort: "low",
        top_k: 3,
        messages: [
          { role: "system", content: expect.stringContaining('"to"') },
          { role: "user", content: [{ text: "Ask [EMAIL_1]." }, image] },
          { role: "assistant", reasoning_content: LOOKING.thinking },
          { role: "tool" },
          { role: "user", content: [{ type: "text" }, image] },
        ],
      });
    },
  );

  test("it is the cloud, and a node on the mock stays on it", async () => {
    const { server, model } = await served([]);
    expect((await runCall({ model }, {})).error.code).toBe("CLOUD_DISABLED");
    expect((await runCall({ model }, { provider: "mock" })).output.text).toBe("mock response");
    expect(server.connections()).toBe(0);
  });

  test("an address on loopback, which it would ignore, does not take it past the cloud's gate", async () => {
    const { server, provider } = await served(["Hello."]);
    const { error } = await runCall({ model: "acme/big", baseUrl: server.url }, { providers: { acme: provider } });
    expect([error?.message, server.connections()]).toEqual([expect.stringContaining("Leave out baseUrl"), 0]);
  });

  test.each([
    [{ status: 429, message: "Please try again in 1ms." }, "MODEL_RATE_LIMITED", 3],
    [{ status: 400, message: "prompt is too long" }, "CONTEXT_OVERFLOW", 1],
    [{ text: "It was a", finish: "length" }, "MODEL_TRUNCATED", 1],
  ])("%j is %s, after %i tries", async (reply, code, tries) => {
    const { server, model } = await served(() => reply);
    const { error } = await runCall({ model }, CLOUD);
    expect([error.code, error.message, server.requests.length]).toEqual([
      code,
      expect.stringContaining('"big" (acme)'),
      tries,
    ]);
  });

  test.each(["end", "reset", "stall", "error"])("a stream that breaks by %s is no reply", async (breaks) => {
    const { model } = await served([{ text: "A reply that is long enough to be cut in half.", breaks }]);
    const { error } = await runCall({ model, attempts: 1 }, { ...CLOUD, ...(breaks === "stall" && { stallMs: 100 }) });
    expect(error.code).toBe("MODEL_UNAVAILABLE");
  });

  test("its provider serves names, and a file that it cannot take is a clear error", async () => {
    const { provider } = await served(["Hello."]);
    const settings = { ...CLOUD, providers: { acme: provider } };
    expect((await runCall({ model: "acme/small" }, settings)).output).toMatchObject({ text: "Hello.", model: "small" });
    const { error } = await runAgent({ model: "acme/small" }, [{ ...PNG, mediaType: "application/zip" }], settings);
    expect(error).toMatchObject({ code: "INVALID_INPUT", message: expect.stringContaining("application/zip") });
  });
});

test("a user's Claude gets its signed thinking back, is cached and has its list price", async () => {
  const server = await modelServer("anthropic", [LOOKING, "Seen."]);
  const model = createAnthropic({ baseURL: `${server.url}/v1`, apiKey: KEY })("claude-sonnet-5-5");
  const { output, usage, ignored } = await watchAgent(
    { model, tools: [look], reasoning: "high", temperature: 0 },
    "Look.",
    CLOUD,
  );

  expect([output, server.refusals, ignored]).toMatchObject(["Seen.", [], [{ setting: "temperature" }]]);
  expect(JSON.stringify(server.requests[1].body)).toMatch(/"effort":"high".*"signature".*cache_control/);
  expect(usage.costUsd).toBeGreaterThan(0);
});

test("a model of an older AI SDK is refused where the agent is made", () => {
  const model = { specificationVersion: "v1", doGenerate() {}, doStream() {} };
  expect(() => agent({ id: "a", model })).toThrow("a language model of the AI SDK 5, 6 or 7");
});

test(`an agent of ai ${major}'s model and tool, killed in mid-loop, repeats no finished call`, async () => {
  const paying = (invoice) => ({
    thinking: `Next is ${invoice}.`,
    toolCalls: [{ name: "pay", arguments: { invoice } }],
  });
  const server = await modelServer("local", [paying(1), paying(2), new Promise(() => {}), paying(3), "All paid."]);
  const env = { MODEL_URL: server.url, LEDGER: join(temporaryFolder(), "ledger") };
  const world = await newWorld("embedded", "ai-sdk.mjs", CLOUD);
  const first = await world.startNode({}, env);
  const run = await world.start(clerk, "Pay them all.");
  await expect.poll(() => server.requests.length).toBe(3);
  await first.kill();
  await world.startNode({}, env);

  expect(await run.result()).toMatchObject({ output: "All paid.", usage: { inputTokens: 400 } });
  expect([readFileSync(env.LEDGER, "utf8"), server.requests.length]).toEqual(["1\n2\n3\n", 5]);
  expect(server.requests[3].body).toEqual(server.requests[2].body);
  expect(fixtureModel.specificationVersion).toBe(major === 7 ? "v4" : "v3");
});

const LOOKED = [
  { role: "user", content: "Look." },
  { role: "assistant", content: "", toolCalls: [{ id: "toolu_01ABC", name: "look", arguments: "{}" }] },
  { role: "tool", toolCallId: "toolu_01ABC", content: "a heron" },
  { role: "user", content: "Well?" },
];

test("Mistral's models get the order of turns that they need, whoever serves them", async () => {
  const server = await modelServer("local", () => "Fine.");
  for (const model of ["local/devstral", compatible6({ name: "acme", baseURL: server.url })("mistral-small-latest")])
    await runCall({ model, messages: LOOKED }, { ...server.settings, ...CLOUD });
  const roles = server.requests.map(({ body }) => body.messages.map(({ role }) => role).join());
  expect(roles).toEqual(Array(2).fill("user,assistant,tool,assistant,user"));
  expect(server.requests[1].body.messages[2].tool_call_id).toMatch(/^[a-z\d]{9}$/i);
});

test("Bedrock is told of earlier calls in words when it is offered no tool, since it would drop them", async () => {
  const server = await modelServer("local", ["Fine."]);
  const model = Object.create(compatible6({ name: "acme", baseURL: server.url })("big"), {
    provider: { value: "amazon-bedrock" },
  });
  await runCall({ model, messages: LOOKED }, CLOUD);
  expect(server.requests[0].body.messages.slice(1, 3)).toEqual([
    { role: "assistant", content: "I called look with {}." },
    {
      role: "user",
      content: [
        { type: "text", text: "The result of look:" },
        { type: "text", text: "a heron" },
      ],
    },
  ]);
});

test("a key that its server refuses is not said to be missing", async () => {
  const server = await modelServer("deepseek", []);
  const model = compatible6({ name: "acme", baseURL: server.url, apiKey: "old" })("big");
  const { error } = await runCall({ model }, CLOUD);
  expect(error).toMatchObject({ code: "MODEL_UNAUTHORIZED", message: expect.not.stringContaining("No key") });
});
