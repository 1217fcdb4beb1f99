import { z } from "zod";
import { cutShort } from "../faults.ts";
import { parseJson } from "../json.ts";

import type { Answer, FinishReason } from "../request.ts";
import type { TokenBatch } from "./events.ts";
import { needsAllReasoning } from "./openai-request.ts";

const text = z.string().nullish();
const count = z.number().nonnegative().nullish();

const toolCall = z.object({
  index: z.number().nullish(),
  id: text,
  function: z.object({ name: text, arguments: z.unknown().optional() }).nullish(),
  extra_content: z.unknown().optional(),
});

const message = z.object({
  // Mistral's can be a list, with the model's thinking among the parts.
  content: z
    .union([text, z.array(z.object({ type: z.string(), text, thinking: z.array(z.object({ text })).catch([]) }))])
    .optional(),
  // DeepSeek's name, and that of Ollama and vLLM.
  reasoning_content: text.catch(undefined),
  reasoning: text.catch(undefined),
  refusal: text,
  tool_calls: z.array(toolCall).nullish(),
});

const choice = z.object({ delta: message.nullish(), message: message.nullish(), finish_reason: text });
const usage = z
  .object({
    prompt_tokens: count,
    completion_tokens: count,
    total_tokens: count,
    prompt_tokens_details: z.object({ cached_tokens: count, cache_write_tokens: count }).nullish(),
    completion_tokens_details: z.object({ reasoning_tokens: count }).nullish(),
    prompt_cache_hit_tokens: count,
  })
  .nullish();

export const chunk = z.object({ choices: z.array(choice).nullish(), usage });
export const completion = z.object({ choices: z.array(choice).min(1), usage });
export const embeddings = z.object({
  data: z.array(z.object({ index: count, embedding: z.array(z.number()) })),
  usage,
});

interface Call {
  id?: string;
  name: string;
  arguments: string;
  extra?: unknown;
}

function finishOf(reason: string): FinishReason {
  if (/length|max_tokens/i.test(reason)) return "length";
  if (/content_filter|safety|recitation/i.test(reason)) return "refusal";
  if (/error|malformed|abort|insufficient/i.test(reason)) throw cutShort(`its finish reason is ${reason}`);
  return "stop";
}

function tokensOf(counted: z.infer<typeof usage>): Answer["usage"] {
  if (typeof counted?.prompt_tokens !== "number") return undefined;
  const { prompt_tokens: inputTokens, prompt_tokens_details: cache, completion_tokens_details: details } = counted;
  const written = counted.completion_tokens ?? 0;
  // Gemini counts its thinking in the total alone, and bills it as output.
  const outputTokens = Math.max(written, (counted.total_tokens ?? 0) - inputTokens);
  return {
    inputTokens,
    outputTokens,
    cachedInputTokens: cache?.cached_tokens ?? counted.prompt_cache_hit_tokens ?? 0,
    cacheWriteTokens: cache?.cache_write_tokens ?? 0,
    reasoningTokens: details?.reasoning_tokens ?? outputTokens - written,
  };
}

/** Puts a reply together from a stream's chunks, or from one whole completion, and hands on what is new. */
export class ReplyBuilder {
  finish: string | undefined;
  #text = "";
  #refusal = "";
  #reasoning = "";
  /** The field that the reasoning came in, and goes back in. */
  #reasoningField: string | undefined;
  #usage: Answer["usage"];
  readonly #calls: Call[] = [];
  readonly #byIndex = new Map<number, Call>();

  constructor(
    private readonly model: string,
    private readonly tokens: TokenBatch,
  ) {}

  add({ choices, usage }: z.infer<typeof chunk>): void {
    this.#usage = tokensOf(usage) ?? this.#usage;
    const [first] = choices ?? [];
    const { content, refusal, tool_calls, reasoning_content, reasoning } = first?.delta ?? first?.message ?? {};
    this.finish = first?.finish_reason || this.finish;
    this.#refusal += refusal ?? "";
    for (const piece of tool_calls ?? []) this.#addCall(piece, !first?.delta);

    const parts = Array.isArray(content) ? content : [{ type: "text", text: content, thinking: [] }];
    const thought =
      reasoning_content || reasoning || parts.flatMap(({ thinking }) => thinking.map((each) => each.text)).join("");
    if (typeof reasoning_content === "string") this.#reasoningField = "reasoning_content";
    else if (reasoning) this.#reasoningField ??= "reasoning";
    this.#reasoning += thought;
    this.tokens.onReasoning(thought);

    const delta = parts.map((part) => (part.type === "text" ? part.text : "")).join("");
    this.#text += delta;
    this.tokens.onToken(delta);
  }

  #addCall({ index, id, function: named, extra_content }: z.infer<typeof toolCall>, whole: boolean): void {
    let call = typeof index === "number" ? this.#byIndex.get(index) : this.#calls.at(-1);
    // Gemini gives its calls no index, or all the same one.
    const another =
      named?.name && call?.name && (id && call.id ? id !== call.id : parseJson(call.arguments) !== undefined);
    if (!call || whole || another) this.#calls.push((call = { name: "", arguments: "" }));
    if (typeof index === "number") this.#byIndex.set(index, call);

    const json = named?.arguments ?? "";
    call.id ||= id ?? undefined;
    call.name ||= named?.name ?? "";
    call.arguments += typeof json === "string" ? json : JSON.stringify(json);
    if (extra_content) call.extra = { extra_content };
  }

  answer(): Answer {
    const finishReason = this.#refusal ? "refusal" : finishOf(this.finish ?? "stop");
    const text = finishReason === "refusal" ? this.#refusal || `its finish reason is ${this.finish}` : this.#text;
    const field = this.#calls.length > 0 || needsAllReasoning(this.model) ? this.#reasoningField : undefined;
    const providerData = field && { [field]: this.#reasoning };
    return { text, reasoning: this.#reasoning, providerData, toolCalls: this.#calls, finishReason, usage: this.#usage };
  }
}
