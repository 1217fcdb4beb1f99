// What each provider is sent, and what happens to a setting that its model refuses.
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { httpFault, reportedFault } from "../../packages/models/faults.ts";
import { usesResponses } from "../../packages/models/providers/openai-models.ts";
import { modelServer } from "../support/model-servers.ts";
import { look, LOOKING, runAgent, runCall, watchAgent } from "./support.ts";

const at = (server, provider, baseUrl) => ({ ...server.settings, providers: { [provider]: { baseUrl } } });

describe("OpenAI's two APIs", () => {
  const [own, other] = ["https://api.openai.com/v1", "http://127.0.0.1/v1"];
  const tools = [{ name: "look", parameters: {} }];
  const audio = [{ role: "user", content: [{ type: "file", mediaType: "audio/wav", data: "AA==" }] }];

  test.each([
    [own, "gpt-4o-mini", {}, true],
    [own, "gpt-6-luna", { seed: 1 }, true],
    [own, "gpt-4o-mini", { stop: ["."] }, false],
    [own, "gpt-4o-mini", { extra: { logit_bias: {} } }, false],
    [own, "gpt-audio", { messages: audio }, false],
    [`${own}/chat/completions`, "gpt-6-luna", {}, false],
    [other, "gpt-4o-mini", { tools }, false],
    [other, "gpt-5.4", { tools }, false],
    [other, "gpt-5.4", { tools, reasoning: "low" }, true],
    [other, "gpt-5.6-terra", {}, false],
    [other, "gpt-5.6-terra", { tools }, true],
    [other, "gpt-5.4-pro", {}, true],
    [other, "deepseek-v4-pro", { tools }, false],
    [`${other}/responses`, "any", {}, true],
  ])("%s with %s and %j takes Responses: %s", (address, model, prompt, expected) => {
    expect(usesResponses(new URL(address), model, { messages: [], ...prompt })).toBe(expected);
  });
});

test.each([
  ["anthropic", "claude-sonnet-5-5", ["", "/", "/v1", "/v1/", "/v1/messages"], /^\/v1\/messages$/],
  ["gemini", "gemini-3.8-flash", ["", "/v1beta/"], /:streamGenerateContent/],
  [
    "gemini",
    "gemini-3.8-flash",
    ["/v1beta/openai", "/v1beta/openai/", "/v1beta/openai/chat/completions"],
    /completions$/,
  ],
])("%s (%s) is reached at %j", async (provider, model, paths, endpoint) => {
  const server = await modelServer(provider, (_, count) => (count % 2 ? "Seen." : LOOKING));
  for (const path of paths)
    expect((await runAgent({ model, tools: [look] }, "Look.", at(server, provider, server.origin + path))).output).toBe(
      "Seen.",
    );
  for (const { path } of server.requests) expect(path).toMatch(endpoint);
  expect(server.refusals).toEqual([]);
});

test("Claude's limit is its own, and a whole reply to a request for a stream is read, not asked for again", async () => {
  const usage = { input_tokens: 1, output_tokens: 1 };
  const body = { type: "message", content: [{ type: "text", text: "Whole." }], stop_reason: "end_turn", usage };
  const server = await modelServer("anthropic", () => ({ body }));
  for (const model of ["claude-sonnet-5-5", "claude-haiku-4-5"])
    expect((await runCall({ model }, server.settings)).output.text).toBe("Whole.");
  expect(server.requests.map(({ body }) => body.max_tokens)).toEqual([128_000, 64_000]);
});

test.each([
  ["openai", { model: "gpt-6-sol", temperature: 0.2, seed: 1 }, ["temperature", "seed"]],
  ["openai", { model: "gpt-4o-mini", reasoning: "high" }, ["reasoning"]],
  [
    "anthropic",
    { model: "claude-sonnet-5-5", temperature: 0.2, toolChoice: "required" },
    ["temperature", "toolChoice"],
  ],
  ["anthropic", { model: "claude-opus-5-5", reasoning: "none", seed: 1 }, ["seed", "reasoning"]],
  ["gemini", { model: "gemini-2.5-flash", presencePenalty: 1 }, ["presencePenalty"]],
])("%s leaves out what it is known to refuse of %j, with one event each", async (provider, options, settings) => {
  const server = await modelServer(provider, [LOOKING, LOOKING, "Seen."]);
  const { output, ignored } = await watchAgent({ ...options, tools: [look] }, "Look.", server.settings);
  expect([output, server.refusals]).toEqual(["Seen.", []]);
  expect(ignored).toEqual(
    settings.map((setting) => ({ provider, model: options.model, setting, reason: expect.any(String) })),
  );
});

test("a setting that only the server knows to be unsupported is left out too, and any other refusal names it", async () => {
  const refusal = (message, param) => ({ status: 400, body: { error: { message, param } } });
  const server = await modelServer("local", ({ top_p, temperature }) => {
    if (top_p) return refusal("Unsupported parameter.", "top_p");
    return temperature > 2 ? refusal("Expected a value <= 2.", "temperature") : "Fine.";
  });
  const { output, ignored } = await watchAgent(
    { model: "local/new", topP: 0.5, temperature: 1 },
    "Hi",
    server.settings,
  );
  expect([output, ignored.map(({ setting }) => setting)]).toEqual(["Fine.", ["topP"]]);
  expect(server.requests[1].body.temperature).toBe(1);

  const { error } = await runCall({ model: "local/new", temperature: 3 }, server.settings);
  expect(error.message).toBe(
    'The model "new" (local) rejected the request (HTTP 400, for temperature): Expected a value <= 2.',
  );
});

test.each([
  ["Budget 0 is invalid. This model only works in thinking mode.", { reasoning: "none" }],
  ["Reasoning is mandatory for this endpoint and cannot be disabled.", { reasoning: "none" }],
  ["Thinking may not be enabled when tool_choice forces tool use.", { toolChoice: "required" }],
  ["`temperature` is deprecated for this model.", { temperature: 0 }],
  ["`temperature` and `top_p` cannot both be specified for this model.", { temperature: 0 }],
  ["temperature may only be set to 1 when thinking is enabled.", { temperature: 0 }],
  ["invalid temperature: only 1 is allowed for this model", { temperature: 0 }],
  ["Penalty is not enabled for this model", { presencePenalty: 1 }],
])("the refusal %j gives up %j", async (message, setting) => {
  const server = await modelServer("local", [{ status: 400, message }, "Fine."]);
  const { output } = await runCall({ model: "local/new", ...setting }, server.settings);
  expect(output).toMatchObject({ text: "Fine.", ignored: [{ setting: Object.keys(setting)[0] }] });
});

test("an error is told by the provider's words or its code, also inside a stream", () => {
  expect(httpFault(400, "Input is too long for requested model.").code).toBe("CONTEXT_OVERFLOW");
  expect(reportedFault({ message: "Too many tokens, please wait before trying again." }).isTransient).toBe(true);
  expect(reportedFault({ error: { code: 429, message: "Please retry in 34.5s." } })).toMatchObject({
    code: "MODEL_RATE_LIMITED",
    details: { retryAfterMs: 34_500 },
  });
});

test("a server that has no output schemas is asked in words", async () => {
  const server = await modelServer("deepseek", ({ response_format }) =>
    response_format ? { status: 400, message: "This response_format type is unavailable now" } : '{"degrees":4}',
  );
  const options = { model: "deepseek/deepseek-v4-pro", output: z.object({ degrees: z.number() }) };
  expect((await runAgent(options, "Oslo?", server.settings)).output).toEqual({ degrees: 4 });
  expect(server.requests[1].body.messages[0].content).toContain("degrees");
});

const SCHEMA = { properties: { degrees: {} } };

test.each([
  [
    "anthropic",
    "claude-sonnet-5-5",
    { output_config: { effort: "max", format: null } },
    { output_config: { effort: "max", format: { schema: SCHEMA } } },
  ],
  [
    "openai",
    "gpt-5.3-codex",
    { text: { verbosity: "low", format: { type: "text" } } },
    { text: { verbosity: "low", format: { type: "json_schema", schema: SCHEMA } } },
  ],
  [
    "gemini",
    "gemini-3.8-flash",
    { generationConfig: { topK: 3 } },
    { generationConfig: { topK: 3, maxOutputTokens: 99, responseSchema: SCHEMA } },
  ],
  [
    "local",
    "local/qwen3",
    { response_format: null, stream_options: { more: 1 } },
    { response_format: { json_schema: { schema: SCHEMA } }, stream_options: { more: 1, include_usage: true } },
  ],
])("extra for %s merges deeply, and keeps the output schema", async (provider, model, extra, body) => {
  const server = await modelServer(provider, ['{"degrees":4}']);
  await runAgent({ model, extra, maxTokens: 99, output: z.object({ degrees: z.number() }) }, "Oslo?", server.settings);
  expect(server.requests[0].body).toMatchObject(body);
});

test.each([
  ['{"error":{"message":"Quota exceeded.","details":[{"retryDelay": "34s"}]}}', 34_000],
  ['{"error":{"message":"Please try again in 1m2.5s."}}', 62_500],
  ['{"error":{"message":"Please try again in 20ms."}}', 20],
  ["Please retry after 6 seconds.", 6000],
  ["Try again in a while.", undefined],
])("the 429 %s asks for a wait of %s ms", (body, ms) => {
  expect(httpFault(429, body).details.retryAfterMs).toBe(ms);
});

test("a wait that a 429 gives in its body is kept to", async () => {
  const waits = ["0.7s", "3600s"].map((retryDelay) => ({
    status: 429,
    body: { error: { message: "Later.", details: [{ retryDelay }] } },
  }));
  const server = await modelServer("gemini", waits);
  const { error } = await runCall({ model: "gemini-3.8-flash" }, server.settings);
  expect(server.requests[1].at - server.requests[0].at).toBeGreaterThan(690);
  expect([server.requests.length, error.message]).toEqual([2, expect.stringContaining("a wait of 3600 s")]);
});
