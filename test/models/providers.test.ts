import { embed, tool } from "troupe";
import { afterEach, describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { KEY, modelServer } from "../support/model-servers.ts";
import { MODELS, runAgent, runCall, runHandler } from "./support.ts";

afterEach(() => void vi.unstubAllEnvs());

const weather = tool({
  name: "weather",
  description: "The temperature in a city.",
  input: z.object({ city: z.string() }),
  run: ({ city }) => `${city.length} degrees`,
});
const both = ["Oslo", "Zürich"].map((city) => ({ name: "weather", arguments: { city } }));
const PNG = Buffer.from("89504e470d0a1a0a0000", "hex");

describe.each(Object.entries(MODELS))("%s", (provider, model) => {
  test.each([true, false])("an agent uses tools, with stream: %s", async (stream) => {
    const server = await modelServer(provider, [{ thinking: "Two cities.", toolCalls: both }, "It is 4 and 6 °C 🌧."]);
    const tokens = [];
    const options = { model, instructions: "Be brief.", tools: [weather], maxTokens: 50, seed: 7, temperature: 0 };
    const result = await runAgent(options, "Weather?", {
      ...server.settings,
      stream,
      tokens: (token) => tokens.push(token),
    });

    expect(result).toMatchObject({ output: "It is 4 and 6 °C 🌧.", usage: { inputTokens: 200, outputTokens: 40 } });
    const [first, second] = server.requests.map(({ body }) => body);
    const settings = { model: model.replace(/^(local|nvidia)\//, ""), max_tokens: 50, temperature: 0 };
    expect(first).toMatchObject(
      provider === "gemini" ? { generationConfig: { maxOutputTokens: 50, temperature: 0 } } : settings,
    );
    for (const words of ["Be brief.", "Weather?", "The temperature in a city"])
      expect(JSON.stringify(first)).toContain(words);
    expect(JSON.stringify(second)).toMatch(/Oslo.*Zürich.*4 degrees.*6 degrees/);
    expect(server.refusals).toEqual([]);
    expect(tokens.map(({ delta }) => delta).join("")).toBe(result.output);
    expect(tokens.filter(({ done }) => done)).toHaveLength(2);
    expect(tokens.length > 2).toBe(stream);
  });

  test.each([[[]], [[weather]]])("an output schema reaches the model, with or without tools (%#)", async (tools) => {
    const server = await modelServer(provider, ['{"degrees":4}']);
    const result = await runAgent(
      { model, tools, output: z.object({ degrees: z.number() }) },
      "Oslo?",
      server.settings,
    );

    expect(result.output).toEqual({ degrees: 4 });
    const { response_format, output_config, generationConfig, messages } = server.requests[0].body;
    const enforced =
      ["openai", "anthropic", "gemini"].includes(provider) || (provider !== "nvidia" && tools.length === 0);
    expect(JSON.stringify(enforced ? (response_format ?? output_config ?? generationConfig) : messages[0])).toContain(
      "degrees",
    );
  });

  test("images go as bytes or by address", async () => {
    const server = await modelServer(provider, ["A cat."]);
    const content = [
      { type: "text", text: "What?" },
      { type: "image", data: PNG },
      { type: "image", url: "https://example.com/a.png" },
    ];
    await runAgent({ model }, [{ role: "user", content }], server.settings);

    const data = PNG.toString("base64");
    const { messages, contents } = server.requests[0].body;
    const urls = [`data:image/png;base64,${data}`, content[2].url];
    expect((contents?.[0].parts ?? messages[0].content).slice(1)).toEqual(
      {
        anthropic: [
          { type: "image", source: { type: "base64", media_type: "image/png", data } },
          { type: "image", source: { type: "url", url: urls[1] } },
        ],
        gemini: [
          { inlineData: { mimeType: "image/png", data } },
          { fileData: { mimeType: "image/png", fileUri: urls[1] } },
        ],
      }[provider] ?? urls.map((url) => ({ type: "image_url", image_url: { url } })),
    );
  });
});

test("a conversation that began elsewhere, with a malformed call, suits Mistral", async () => {
  const server = await modelServer("mistral", ["Fine."]);
  const messages = [
    { role: "user", content: "Weather?" },
    { role: "assistant", content: "", toolCalls: [{ id: "toolu_01ABC", name: "weather", arguments: "{city" }] },
    { role: "tool", toolCallId: "toolu_01ABC", content: "That is not JSON." },
  ];
  expect((await runCall({ model: MODELS.mistral, messages }, server.settings)).output.text).toBe("Fine.");
  expect(server.requests[0].body.messages[1].tool_calls[0].function.arguments).toBe("{}");
});

test("OpenAI's reasoning models get their own name for the limit, and a list as output is asked for in words", async () => {
  const server = await modelServer("openai", ["[1]"]);
  const { output } = await runCall({ model: "gpt-5-mini", maxTokens: 9, output: { type: "array" } }, server.settings);
  expect(output.text).toBe("[1]");
  expect(server.requests[0].body).toMatchObject({
    max_completion_tokens: 9,
    messages: [{ role: "system" }, { role: "user" }],
  });
});

test("a server that ignores stream, and counts nothing, is understood", async () => {
  const server = await modelServer("local", [{ body: { choices: [{ message: { content: "Eight ch" } }] } }]);
  const { output } = await runCall({ model: MODELS.local }, server.settings);
  expect(output).toMatchObject({ text: "Eight ch", finishReason: "stop", usage: { inputTokens: 2, outputTokens: 2 } });
});

test("embeddings come in order, in batches, sanitized and charged", async () => {
  const server = await modelServer("openai", () => ({}));
  const input = ["ada@example.com", ...Array.from({ length: 99 }, (_, index) => "x".repeat(index + 1))];
  const { output, usage } = await runHandler(
    (_, ctx) => embed(ctx, "embed", { model: "text-embedding-3-small", input }),
    server.settings,
  );

  expect(output.vectors).toEqual(["[EMAIL_1]", ...input.slice(1)].map((text) => [text.length, 0.5]));
  expect(server.requests.map(({ body }) => body.input.length)).toEqual([96, 4]);
  expect(usage).toMatchObject({ inputTokens: 500, costUsd: expect.closeTo(0.00001, 9) });
});

describe("choosing a provider", () => {
  const names = ["openai", "anthropic", "gemini", "mistral", "nvidia", "local", "compatible"];
  const starts = { openai: ["gpt-"], mistral: ["mistral-"], acme: ["gpt-acme"] };
  const providers = Object.fromEntries(
    [...names, "acme"].map((name) => [name, { offline: true, models: starts[name], generate: () => "" }]),
  );

  test.each([
    [{ model: "gpt-acme-2" }, "acme", "gpt-acme-2"],
    [{ model: "Anthropic/any" }, "anthropic", "any"],
    [{ model: "ollama/mistral-nemo" }, "local", "mistral-nemo"],
    [{ model: "openai/meta/llama" }, "openai", "meta/llama"],
    [{ model: "nvidia/nemotron" }, "nvidia", "nvidia/nemotron"],
    [{ model: "openai/gpt-oss-20b", provider: "local" }, "local", "openai/gpt-oss-20b"],
    [{ model: "mistral-nemo:12b" }, "openai", "mistral-nemo:12b"],
    [{ model: "x", baseUrl: "http://127.0.0.1" }, "compatible", "x"],
    [{ model: "x", provider: { name: "once", offline: true, generate: () => "" } }, "once", "x"],
    [{ model: "mock" }, "mock", "mock"],
  ])("%j", async (target, provider, model) => {
    vi.stubEnv("OPENAI_BASE_URL", "");
    expect((await runCall(target, { providers })).output).toMatchObject({ provider, model });
  });

  test("the run's choices come before the node's, unless the node is offline", async () => {
    const server = await modelServer("local", ["From the server."]);
    const options = { provider: "local", model: "run's" };
    expect((await runCall({}, { ...server.settings, model: "node's", options })).output.model).toBe("run's");
    expect((await runCall({}, { ...server.settings, provider: "mock", options })).output.provider).toBe("mock");
    expect(server.requests).toHaveLength(1);
  });

  test("a name that tells nothing goes to OPENAI_BASE_URL, or else to the local URL in any of its forms", async () => {
    const [openai, local] = [await modelServer("openai", ["openai"]), await modelServer("local", () => "local")];
    const ask = async (localUrl) =>
      (await runCall({ model: "qwen2.5:7b" }, { localUrl, credentials: { OPENAI_API_KEY: KEY } })).output.text;
    vi.stubEnv("OPENAI_BASE_URL", "");
    for (const path of ["", "/", "/v1/", "/v1/chat/completions"]) expect(await ask(local.origin + path)).toBe("local");
    vi.stubEnv("OPENAI_BASE_URL", openai.url);
    expect(await ask(local.origin)).toBe("openai");
  });

  test.each([
    ["/v1", "/v1/responses"],
    ["/v1/chat/completions?team=a", "/v1/chat/completions?team=a"],
  ])("OpenAI's own address %s is told the organisation", async (path, asked) => {
    vi.stubEnv("OPENAI_ORG_ID", "org-private");
    const server = await modelServer("openai", ["Hello."], { key: KEY });
    const realFetch = fetch;
    vi.spyOn(globalThis, "fetch").mockImplementation((url, init) => realFetch(server.origin + url.pathname, init));
    const providers = { openai: { baseUrl: `https://api.openai.com${path}` } };
    const settings = { providers, allowCloud: true, credentials: { OPENAI_API_KEY: KEY } };
    expect((await runCall({ model: "gpt-4o-mini" }, settings)).output.text).toBe("Hello.");
    expect(fetch.mock.calls.map(([url]) => url.href)).toEqual([`https://api.openai.com${asked}`]);
    expect(server.requests[0].headers["openai-organization"]).toBe("org-private");
  });

  test("a user's provider can be an address, and gets none of OpenAI's headers", async () => {
    vi.stubEnv("OPENAI_ORG_ID", "org-private");
    const server = await modelServer("local", ["Hello."], { key: KEY });
    const providers = { acme: { baseUrl: server.url, credential: "ACME_KEY" } };
    expect((await runCall({ model: "acme/big" }, { providers, credentials: { ACME_KEY: KEY } })).output.text).toBe(
      "Hello.",
    );
    expect(JSON.stringify(server.requests[0].headers)).not.toContain("org-private");
  });
});
