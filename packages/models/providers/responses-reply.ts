import { z } from "zod";
import { cutShort, reportedFault } from "../faults.ts";
import type { ProviderCall } from "../provider.ts";
import type { Answer } from "../request.ts";
import { readEvents, TokenBatch } from "./events.ts";
import { type Slot, worthKeeping } from "./layout.ts";
import { checked } from "./sdk.ts";

/** A reply of OpenAI's Responses API. */

const text = z.string().nullish();
const count = z.number().nonnegative().nullish();
const parts = z.array(z.object({ type: z.string(), text, refusal: text })).nullish();

const item = z.object({
  type: z.string(),
  id: text,
  phase: text,
  content: parts,
  summary: parts,
  encrypted_content: text,
  call_id: text,
  name: text,
  arguments: text,
});

export const response = z.object({
  status: text,
  incomplete_details: z.object({ reason: text }).nullish(),
  output: z.array(item),
  usage: z
    .object({
      input_tokens: z.number().nonnegative(),
      output_tokens: z.number().nonnegative(),
      input_tokens_details: z.object({ cached_tokens: count, cache_write_tokens: count }).nullish(),
      output_tokens_details: z.object({ reasoning_tokens: count }).nullish(),
    })
    .nullish(),
});

const event = z.object({
  type: z.string(),
  delta: z.unknown().optional(),
  item: item.optional(),
  response: z.unknown().optional(),
});

type Item = z.infer<typeof item>;
type Reply = z.infer<typeof response>;

const PARAGRAPH = "\n\n";

const textsOf = (list: Item["content"]) => list?.flatMap((part) => part.text || []) ?? [];

function slotsOf({ type, id, phase, content, summary, encrypted_content }: Item, withIds: boolean): Slot[] {
  const fields = { ...(withIds && id && { id }), ...(phase && { phase }) };
  const meta = Object.keys(fields).length > 0 ? fields : undefined;
  if (type === "message") return [{ type: "text", length: textsOf(content).join("").length, meta }];
  if (type === "function_call") return [{ type: "call", meta }];
  if (type !== "reasoning" || !encrypted_content) return [];
  const summaries = textsOf(summary).map((each) => ({ type: "summary_text", text: each }));
  return [{ type: "reasoning", text: "", meta: { type, id, summary: summaries, encrypted_content } }];
}

export function answerOf({ status, incomplete_details, output, usage }: Reply, wantsJson: boolean): Answer {
  if (status && status !== "completed" && status !== "incomplete") throw cutShort(`its status is ${status}`);
  const ofType = (wanted: string) => output.filter(({ type }) => type === wanted);
  // A remark on the way is no part of the JSON.
  const messages = ofType("message").filter(({ phase }) => !wantsJson || phase !== "commentary");
  const filtered = incomplete_details?.reason === "content_filter" ? "its reason is content_filter" : "";
  const refusal =
    messages.flatMap(({ content }) => content?.map((part) => part.refusal ?? "") ?? []).join("") || filtered;
  const thoughts = ofType("reasoning");
  const withIds = thoughts.length > 0 && thoughts.every((each) => each.encrypted_content);
  return {
    text: refusal || messages.flatMap(({ content }) => textsOf(content)).join(""),
    reasoning: thoughts.flatMap(({ summary, content }) => [...textsOf(summary), ...textsOf(content)]).join(PARAGRAPH),
    toolCalls: ofType("function_call").map((call) => ({
      id: call.call_id ?? undefined,
      name: call.name ?? "",
      arguments: call.arguments ?? "",
    })),
    providerData: worthKeeping(output.flatMap((each) => slotsOf(each, withIds))),
    finishReason: refusal ? "refusal" : status === "incomplete" ? "length" : "stop",
    usage: usage
      ? {
          inputTokens: usage.input_tokens,
          outputTokens: usage.output_tokens,
          cachedInputTokens: usage.input_tokens_details?.cached_tokens ?? 0,
          cacheWriteTokens: usage.input_tokens_details?.cache_write_tokens ?? 0,
          reasoningTokens: usage.output_tokens_details?.reasoning_tokens ?? 0,
        }
      : undefined,
  };
}

/** Hands on the text and the reasoning, and gives the whole reply, which the last event has. */
export async function readStream(stream: Response, call: ProviderCall): Promise<Reply> {
  const finished: Item[] = [];
  let hasReasoned = false;
  const tokens = new TokenBatch(call);
  const reply = await readEvents(stream, tokens, (each) => {
    const { type, delta, ...fields } = checked(event, each);
    if (type === "error") throw reportedFault(each);
    if (type === "response.output_item.done" && fields.item) finished.push(fields.item);
    if (type === "response.reasoning_summary_part.added" && hasReasoned) tokens.onReasoning(PARAGRAPH);
    if (type === "response.output_text.delta") tokens.onToken(String(delta));
    if (type === "response.reasoning_summary_text.delta" || type === "response.reasoning_text.delta") {
      hasReasoned = true;
      tokens.onReasoning(String(delta));
    }
    return /^response\.(completed|incomplete|failed)$/.test(type) ? checked(response, fields.response) : undefined;
  });
  if (!reply) throw cutShort();
  return reply.output.length > 0 ? reply : { ...reply, output: finished };
}
