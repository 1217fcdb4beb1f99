import { z } from "zod";
import { cutShort } from "../faults.ts";
import { parseJson } from "../json.ts";
import type { Answer, FinishReason } from "../request.ts";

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
  content: z.union([text, z.array(z.object({ type: z.string(), text }))]).optional(),
  refusal: text,
  tool_calls: z.array(toolCall).nullish(),
});

const choice = z.object({ delta: message.nullish(), message: message.nullish(), finish_reason: text });
const usage = z.object({ prompt_tokens: count, completion_tokens: count, total_tokens: count }).nullish();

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

/** Puts a reply together from a stream's chunks, or from one whole completion. */
export class ReplyBuilder {
  finish: string | undefined;
  #text = "";
  #refusal = "";
  #usage: Answer["usage"];
  readonly #calls: Call[] = [];
  readonly #byIndex = new Map<number, Call>();

  /** Gives the new text. */
  add({ choices, usage }: z.infer<typeof chunk>): string {
    if (usage && typeof usage.prompt_tokens === "number") {
      const inputTokens = usage.prompt_tokens;
      // Gemini counts its thinking in the total alone, and bills it as output.
      const outputTokens = Math.max(usage.completion_tokens ?? 0, (usage.total_tokens ?? 0) - inputTokens);
      this.#usage = { inputTokens, outputTokens };
    }
    const [first] = choices ?? [];
    const { content, refusal, tool_calls } = first?.delta ?? first?.message ?? {};
    this.finish = first?.finish_reason || this.finish;
    this.#refusal += refusal ?? "";
    for (const piece of tool_calls ?? []) this.#addCall(piece, !first?.delta);

    const delta = Array.isArray(content)
      ? content.map((part) => (part.type === "text" ? (part.text ?? "") : "")).join("")
      : (content ?? "");
    this.#text += delta;
    return delta;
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
    return { text, toolCalls: this.#calls, finishReason, usage: this.#usage };
  }
}
