// The test servers and Troupe's requests, held against the providers' own client libraries.
import { join } from "node:path";
import Anthropic from "@anthropic-ai/sdk";
import { GoogleGenAI } from "@google/genai";
import OpenAI from "openai";
import { tool } from "troupe";
import ts from "typescript";
import { expect, test } from "vitest";
import { z } from "zod";
import { KEY, modelServer } from "../support/model-servers.ts";
import { LOOKING, runAgent } from "./support.ts";

const REPLY = {
  thinking: "Hm, a city.",
  text: "Let me look.",
  toolCalls: [{ name: "look", arguments: { city: "Oslo" } }],
  usage: [100, 20, 60, 5],
};
const messages = [{ role: "user", content: "Hi" }];

test("Anthropic's library reads the server's replies", async () => {
  const { messages: api } = new Anthropic({ baseURL: (await modelServer("anthropic", () => REPLY)).url, apiKey: KEY });
  const request = { model: "claude-sonnet-5-5", max_tokens: 99, messages };
  for (const reply of [await api.create(request), await api.stream(request).finalMessage()]) {
    expect(reply).toMatchObject({
      content: [{ thinking: REPLY.thinking }, { text: REPLY.text }, { name: "look", input: { city: "Oslo" } }],
      stop_reason: "tool_use",
      usage: { input_tokens: 40, cache_read_input_tokens: 60, output_tokens: 20 },
    });
  }
});

test("OpenAI's library reads the server's replies, on both APIs", async () => {
  const { responses, chat } = new OpenAI({ baseURL: (await modelServer("openai", () => REPLY)).url, apiKey: KEY });
  const call = { name: "look", arguments: '{"city":"Oslo"}' };
  const request = { model: "gpt-6-sol", input: "Hi" };
  let streamed;
  const stream = responses.stream(request).on("response.output_text.delta", ({ snapshot }) => (streamed = snapshot));
  for (const reply of [await responses.create(request), await stream.finalResponse()])
    expect(reply).toMatchObject({
      output_text: REPLY.text,
      output: [{ type: "reasoning" }, { type: "message" }, call],
    });
  expect(streamed).toBe(REPLY.text);

  const asked = { model: "gpt-4o-mini", messages };
  for (const reply of [
    await chat.completions.create(asked),
    await chat.completions.stream(asked).finalChatCompletion(),
  ])
    expect(reply.choices[0].message).toMatchObject({ content: REPLY.text, tool_calls: [{ function: call }] });
});

test("Google's library reads the server's replies", async () => {
  const { origin } = await modelServer("gemini", [{ ...REPLY, toolCalls: [] }, REPLY]);
  const { models } = new GoogleGenAI({ apiKey: KEY, vertexai: false, httpOptions: { baseUrl: origin } });
  const request = { model: "gemini-3.8-flash", contents: "Hi" };
  const whole = await models.generateContent(request);
  expect([whole.text, whole.usageMetadata]).toMatchObject([
    REPLY.text,
    { cachedContentTokenCount: 60, thoughtsTokenCount: 5 },
  ]);
  const calls = [];
  for await (const chunk of await models.generateContentStream(request)) calls.push(...(chunk.functionCalls ?? []));
  expect(calls).toEqual([{ name: "look", args: { city: "Oslo" } }]);
});

const TYPES = `
import type { MessageCreateParams } from "@anthropic-ai/sdk/resources/messages/messages";
import type { Content, GenerationConfig, Tool, ToolConfig } from "@google/genai";
import type { ChatCompletionCreateParams } from "openai/resources/chat/completions/completions";
import type { ResponseCreateParams } from "openai/resources/responses/responses";
// On the wire, the members of Google's enums are text, in either case.
type Wire<T> = T extends string ? \`\${T}\` | Lowercase<\`\${T}\`> : T extends object ? { [K in keyof T]: Wire<T[K]> } : T;
type Gemini = Wire<{ contents: Content[]; systemInstruction: Content; tools: Tool[]; toolConfig: ToolConfig; generationConfig: GenerationConfig }>;
`;

function typeErrorsIn(source) {
  const path = join(import.meta.dirname, "requests.mts");
  const options = {
    strict: true,
    module: ts.ModuleKind.NodeNext,
    lib: ["lib.es2022.d.ts"],
    types: [],
    skipLibCheck: true,
  };
  const host = ts.createCompilerHost(options);
  const { readFile } = host;
  Object.assign(host, {
    readFile: (name) => (name === path ? source : readFile(name)),
    jsDocParsingMode: ts.JSDocParsingMode.ParseNone,
  });
  const program = ts.createProgram([path], options, host);
  return program
    .getSemanticDiagnostics(program.getSourceFile(path))
    .map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, "\n"));
}

test("the requests that Troupe sends have those libraries' types", { tags: "slow" }, async () => {
  const files = ["application/pdf", "image/png"].map((mediaType) => ({ type: "file", mediaType, data: "AAAA" }));
  const options = {
    instructions: "Be brief.",
    tools: [
      tool({ name: "look", description: "Looks.", input: z.object({ city: z.string().optional() }), run: () => files }),
    ],
    output: z.object({ degrees: z.number() }),
    ...{ reasoning: "low", toolChoice: "required", maxTokens: 99, temperature: 0, stop: ["END"], seed: 1 },
  };
  const lines = [];
  for (const [provider, model, type] of [
    ["anthropic", "claude-sonnet-5-5", "MessageCreateParams"],
    ["anthropic", "claude-haiku-4-5", "MessageCreateParams"],
    ["openai", "gpt-6-sol", "ResponseCreateParams"],
    ["openai", "gpt-5-mini", "ChatCompletionCreateParams"],
    ["gemini", "gemini-3.8-flash", "Gemini"],
  ]) {
    const server = await modelServer(provider, [{ ...LOOKING, text: "Wait." }, '{"degrees":4}']);
    expect((await runAgent({ model, ...options }, files, server.settings)).output).toEqual({ degrees: 4 });
    lines.push(...server.requests.map(({ body }) => `(${JSON.stringify(body)}) satisfies ${type};`));
  }
  // One wrong request for each type shows that the types are there to fail.
  const wrong = [...new Set(lines.map((line) => line.replace(/.* satisfies/, "({ wrong: 1 }) satisfies")))];
  expect(typeErrorsIn([TYPES, ...lines, ...wrong].join("\n"))).toEqual(
    Array(4).fill(expect.stringContaining("'wrong'")),
  );
});
