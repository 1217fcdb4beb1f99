import { jsonOr } from "#actors/common";
import { isPlain, type JsonSchema, TroupeError } from "#core";
import { type Answer, type ChatMessage, type Prompt, type Provider, textOf } from "#models";

export type LlmInput =
  | { value: string }
  | { callId: string; name: string; arguments: unknown }
  | { callId: string; name: string; output: string };

/** As a backend's `/llm/generate` takes it. */
export interface LlmRequest {
  model: string;
  input: LlmInput[];
  systemPrompt?: string;
  responseFormat?: { name: string; schema: JsonSchema };
  tools?: { type: "external"; name: string; description?: string; parameters: JsonSchema }[];
}

export interface LlmReply {
  text?: string;
  toolCallRequests?: { callId?: string; name: string; arguments?: unknown }[];
  responseID?: string;
  tokensUsed?: number;
}

/** Answers every agent of a workflow. Text alone will do as a reply. */
export interface LlmClient {
  chat(request: LlmRequest, options: { signal: AbortSignal }): LlmReply | string | Promise<LlmReply | string>;
}

/** Each call stands right before its result. */
function inputOf(messages: readonly ChatMessage[]): LlmInput[] {
  const calls = new Map<string, { callId: string; name: string; arguments: unknown }>();
  return messages.flatMap((message): LlmInput[] => {
    if (typeof message.content !== "string" && message.content.some(({ type }) => type !== "text"))
      throw new TroupeError("INVALID_INPUT", "An LLM client takes only text, and was given a file.");
    if (message.role === "user") return [{ value: textOf(message) }];
    for (const { id, name, arguments: json } of (message.role === "assistant" && message.toolCalls) || []) {
      calls.set(id, { callId: id, name, arguments: jsonOr(json, json) });
    }
    const call = message.role === "tool" && calls.get(message.toolCallId);
    return call ? [call, { callId: call.callId, name: call.name, output: textOf(message) }] : [];
  });
}

function requestOf(model: string, { messages, tools, output }: Prompt): LlmRequest {
  const systemPrompt = messages.flatMap((each) => (each.role === "system" ? [each.content] : [])).join("\n\n");
  const { title = "output", ...schema } = output ?? {};
  return {
    model,
    input: inputOf(messages),
    ...(systemPrompt && { systemPrompt }),
    ...(output && { responseFormat: { name: String(title), schema } }),
    ...(tools && { tools: tools.map((each) => ({ type: "external" as const, ...each })) }),
  };
}

/** The reply gives only a total, which is counted as output. */
function answerOf(reply: unknown): Answer {
  if (typeof reply === "string") return { text: reply };
  if (!isPlain(reply)) throw new Error("gave a reply that is no object");
  const { text, toolCallRequests, tokensUsed } = reply;
  const calls = Array.isArray(toolCallRequests) ? toolCallRequests.filter(isPlain) : [];
  return {
    text: typeof text === "string" ? text : "",
    toolCalls: calls.map(({ callId, name, arguments: args }) => ({
      ...(typeof callId === "string" && { id: callId }),
      name: String(name),
      arguments: args,
    })),
    ...(typeof tokensUsed === "number" && { usage: { inputTokens: 0, outputTokens: tokensUsed } }),
  };
}

/** With `baseUrl`, the node's gates judge its calls. */
export const providerOf = (
  name: string,
  chat: (request: LlmRequest, signal: AbortSignal) => unknown,
  baseUrl?: string,
): Provider & { name: string } => ({
  name,
  ...(baseUrl === undefined ? { offline: true } : { baseUrl }),
  generate: async (prompt, { model, signal }) => answerOf(await chat(requestOf(model, prompt), signal)),
});
