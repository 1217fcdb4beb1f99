import { AsyncResource } from "node:async_hooks";
import { createHash } from "node:crypto";
import { secretMarks } from "#core";
import { toAnswer } from "./answer.ts";
import type { Attempt, Exchange } from "./exchange.ts";
import { Fault, shortened } from "./faults.ts";
import { withTextFilesRead } from "./files.ts";
import { textOf, type ToolCall } from "./messages.ts";
import { estimateTokens } from "./prices.ts";
import { withValidProviderData } from "./provider-data.ts";
import { AdaptivePrompt } from "./refusals.ts";
import type { Answer, ModelReply, ModelRequest, Prompt } from "./request.ts";
import type { Masker } from "./sanitizer/masker.ts";
import { hidePrompt } from "./sanitizer/prompt.ts";
import { StreamUnmasker } from "./sanitizer/stream-unmasker.ts";
import { restoreCall, type ToolOrigins } from "./sanitizer/tool-calls.ts";
import { redacted } from "./secrets.ts";
import { promptKeeper } from "./sent.ts";
import type { TokenFeed } from "./token-feed.ts";

/** The inside of a model's step: a request becomes a prompt, and the provider's answer a reply. */

/** What a built-in caller knows beyond its request. */
export interface CallHints {
  origins?: ToolOrigins;
  /** Credentials that the messages hold with nothing to give them away. They are hidden, and not turned back. */
  secrets?: readonly string[];
  /** Added to a `maxTokens` that is meant for the answer alone, since providers count reasoning against it. */
  reasoningTokens?: number;
  /** The reply is for a transcript: its tokens name this id, it has a time, and an interrupt gives what was streamed. */
  transcript?: { messageId: string; now(): number };
}

/** What the present attempt has streamed, for a call that is stopped. */
export interface Progress {
  streamed?: { text: string; reasoning: string };
  /** Charges for it, and gives it as a reply. */
  takeReply?(): ReturnType<typeof replyOf> | undefined;
}

/** What is reserved for a reply that has no `maxTokens`, until its executor has had a longer one. */
const LIKELY_OUTPUT_TOKENS = 1024;
/** How much more of a streamed reply it takes to bring the provisional charge up to date. */
const RECHARGE_CHARACTERS = 1000;

/** Gives each call text for its arguments and an id of its own, which some providers leave out or repeat. */
function toolCallsOf({ toolCalls = [] }: Answer, stepKey: string): ToolCall[] {
  const taken = new Set<string>();
  return toolCalls.map(({ id, name, arguments: given, extra }, index) => {
    const unique =
      id && !taken.has(id) ? id : createHash("sha256").update(`${stepKey}/${index}`).digest("hex").slice(0, 9);
    taken.add(unique);
    const text = typeof given === "string" ? given.toWellFormed() : JSON.stringify(given ?? {});
    return { id: unique, name, arguments: text.trim() ? text : "{}", ...(extra !== undefined && { extra }) };
  });
}

function estimate({ messages, tools }: Prompt, output: string[]) {
  const input = [...messages.map(textOf), tools?.length ? JSON.stringify(tools) : ""];
  return { inputTokens: estimateTokens(input), outputTokens: estimateTokens(output) };
}

/** One request to the provider, which is streamed to the feed and charged. `remainder` is the text that the feed lacks. */
async function ask(
  exchange: Exchange,
  prompt: Prompt,
  call: Attempt,
  feed: TokenFeed,
  masker: Masker,
  progress: Progress,
) {
  const { inputTokens } = estimate(prompt, []);
  const unmasker = {
    text: new StreamUnmasker(masker, prompt.output !== undefined),
    reasoning: new StreamUnmasker(masker, false),
  };
  const streamed = (progress.streamed = { text: "", reasoning: "" });
  let listening = call.stream;
  const listener = (kind: keyof typeof streamed, write: (delta: string) => void) => (delta: string) => {
    if (!listening) return;
    const isDue = (streamed[kind].length % RECHARGE_CHARACTERS) + delta.length >= RECHARGE_CHARACTERS;
    streamed[kind] += delta;
    if (isDue) exchange.chargeProvisionally({ inputTokens, outputTokens: estimateTokens(Object.values(streamed)) });
    write(unmasker[kind].next(delta));
  };
  // A provider may call these from a shared connection's events. Only tokens told inside the step are kept for late readers.
  const onToken = AsyncResource.bind(listener("text", (delta) => feed.write(delta)));
  const onReasoning = AsyncResource.bind(listener("reasoning", (delta) => feed.writeReasoning(delta)));

  feed.beginAttempt();
  exchange.chargeProvisionally({ inputTokens, outputTokens: 0 });
  let given: Answer;
  try {
    given = toAnswer(await exchange.route.provider.generate(prompt, { ...call, onToken, onReasoning }));
  } catch (error) {
    if (call.signal.aborted) throw error;
    // A reply that was begun is billed, though its count never came.
    if (streamed.text || streamed.reasoning) exchange.charge(estimate(prompt, Object.values(streamed)));
    else exchange.chargeProvisionally(undefined);
    progress.streamed = undefined;
    throw error;
  } finally {
    listening = false;
  }

  const answer = { ...given, text: given.text ?? streamed.text, reasoning: given.reasoning ?? streamed.reasoning };
  const rest = (kind: keyof typeof streamed) =>
    unmasker[kind].last(answer[kind].startsWith(streamed[kind]) ? answer[kind].slice(streamed[kind].length) : "");
  feed.writeReasoning(rest("reasoning"));
  return { answer, remainder: rest("text") };
}

function replyOf(answer: Answer, toolCalls: ToolCall[], request: ModelRequest, masker: Masker) {
  const { text = "", reasoning, finishReason } = answer;
  if (finishReason === "refusal") throw new Fault("MODEL_REFUSED", `refused to answer: ${text || "it gave no reason"}`);
  // Half a tool call is of no use to anyone.
  if (finishReason === "length" && (!request.allowTruncated || toolCalls.length > 0)) {
    const limit = request.maxTokens === undefined ? "its limit of output tokens" : `${request.maxTokens} tokens`;
    const thought = reasoning || answer.usage?.reasoningTokens ? " Its reasoning counts against that limit." : "";
    throw new Fault(
      "MODEL_TRUNCATED",
      `had its reply truncated at ${limit} (finish reason: length).${thought} Raise maxTokens, or ask for less.`,
    );
  }
  const { text: restored, credentials } = masker.unmask(text, request.output !== undefined);
  // Nothing marks where a credential stands in the reasoning, so there it stays a placeholder.
  const thoughts = reasoning && masker.unmask(reasoning, false, ({ restore }) => restore === "anywhere").text;
  return {
    text: restored.toWellFormed(),
    ...(credentials.length > 0 && { hidden: credentials.map(({ span }) => span) }),
    toolCalls,
    ...(thoughts && { reasoning: thoughts.toWellFormed() }),
    finishReason: toolCalls.length > 0 ? "tool_calls" : (finishReason ?? "stop"),
  } satisfies Partial<ModelReply>;
}

/** As JSON, which the store always takes. */
const storable = (value: unknown): unknown =>
  JSON.parse(JSON.stringify(value), (_, field: unknown) => (typeof field === "string" ? field.toWellFormed() : field));

export async function generate(
  exchange: Exchange,
  request: ModelRequest,
  feed: TokenFeed,
  stepKey: string,
  hints: CallHints,
  progress: Progress,
) {
  const { route, config, secrets: keys } = exchange;
  const { origins = new Map<string, string>(), secrets = [], reasoningTokens = 0 } = hints;
  const masker = await config.sanitizer.newMasker([...keys, ...secrets], secretMarks());
  const messages = withTextFilesRead(request.messages);
  const masked = hidePrompt({ ...request, messages }, masker, origins);
  const { prompt, history } = withValidProviderData(route, {
    ...masked,
    maxTokens: masked.maxTokens && masked.maxTokens + reasoningTokens,
    ...(route.provider.offline && { purpose: request.purpose }),
  });
  const adaptive = new AdaptivePrompt(prompt);
  const keep = promptKeeper(exchange, request.messages, messages);

  progress.takeReply = () => {
    const { streamed } = progress;
    // A quiet call has shown nothing, and its text may be one that a check would reject.
    if (!streamed || request.quiet) return undefined;
    exchange.charge(estimate(prompt, Object.values(streamed)));
    return replyOf(redacted(streamed, keys), [], request, masker);
  };

  await exchange.reserve({ ...estimate(prompt, []), outputTokens: request.maxTokens ?? LIKELY_OUTPUT_TOKENS });

  return exchange.retrying(request.stream ?? config.stream, async (call) => {
    const { answer, remainder } = await adaptive.send((sent) => {
      keep(sent);
      return ask(exchange, sent, call, feed, masker, progress);
    });
    const toolCalls = toolCallsOf(answer, stepKey);
    const written = [answer.text, answer.reasoning, ...toolCalls.map((each) => each.arguments)];
    exchange.charge(answer.usage ?? estimate(prompt, written));

    const { providerData, ignored = [], ...said } = redacted(answer, keys);
    const restored = toolCalls.map((each) => restoreCall(each, masker, origins));
    const reply: Omit<ModelReply, "provider" | "model" | "usage" | "latencyMs"> = replyOf(
      said,
      restored,
      request,
      masker,
    );
    if (providerData !== undefined)
      reply.providerData = {
        history: history(),
        value: storable(providerData),
        ...(adaptive.lostReasoning && { replacesEarlier: true }),
      };
    const left = [...redacted(adaptive.ignored, keys), ...ignored];
    if (left.length > 0)
      reply.ignored = left.map(({ setting, reason }) => ({ setting, reason: shortened(reason).toWellFormed() }));
    return { reply, remainder };
  });
}
