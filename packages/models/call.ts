import { createHash } from "node:crypto";
import { addSecretMarks, checkDuration, checkOptions, messageOf, secretMarks, TroupeError } from "#core";
import { toAnswer } from "./answer.ts";
import { attributesOf } from "./attributes.ts";
import { Exchange, type ModelContext } from "./exchange.ts";
import { Fault } from "./faults.ts";
import { textOf, toMessages, type ToolCall } from "./messages.ts";
import { estimateTokens, isPrice } from "./prices.ts";
import type {
  Answer,
  EmbeddingReply,
  EmbeddingRequest,
  ModelReply,
  ModelRequest,
  ModelTarget,
  Prompt,
} from "./request.ts";
import { EMBEDDING_OPTIONS, REQUEST_OPTIONS } from "./request-options.ts";
import { marksIn } from "./sanitizer/marks.ts";
import { hidePrompt } from "./sanitizer/prompt.ts";
import { restoreCall, type ToolOrigins } from "./sanitizer/tool-calls.ts";
import { StreamUnmasker } from "./sanitizer/stream-unmasker.ts";
import type { Masker } from "./sanitizer/masker.ts";
import { redacted } from "./secrets.ts";
import { TokenFeed } from "./token-feed.ts";

/** What an agent knows beyond its request, and the sanitizer needs. */
export interface Privacy {
  origins?: ToolOrigins;
  /** Credentials that the messages hold with nothing to give them away. They are hidden, and not turned back. */
  secrets?: readonly string[];
}

/** The most that every provider takes in one request. */
const EMBEDDING_BATCH = 96;
/** What is reserved for a reply that has no `maxTokens`, until its executor has had a longer one. */
const LIKELY_OUTPUT_TOKENS = 1024;
/** How much more of a streamed reply it takes to bring the provisional charge up to date. */
const RECHARGE_CHARACTERS = 1000;

function checkTarget({ attempts = 1, timeoutMs, price }: ModelTarget): void {
  const invalid = (problem: string) => new TroupeError("INVALID_ARGUMENT", problem);
  if (!(attempts >= 1)) throw invalid("attempts must be at least 1.");
  if (price !== undefined && !isPrice(price))
    throw invalid("price must be { input, output }, in dollars for a million tokens.");
  if (timeoutMs !== undefined && timeoutMs !== Infinity) checkDuration("timeoutMs", timeoutMs);
}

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

async function generate(exchange: Exchange, request: ModelRequest, feed: TokenFeed, stepKey: string, privacy: Privacy) {
  const { route, config } = exchange;
  const { origins = new Map<string, string>(), secrets = [] } = privacy;
  const masker = await config.sanitizer.newMasker([...exchange.secrets, ...secrets], secretMarks());
  const prompt = {
    ...hidePrompt(request, masker, origins),
    ...(route.provider.offline && { purpose: request.purpose }),
  };

  const { inputTokens } = estimate(prompt, []);
  await exchange.reserve({ inputTokens, outputTokens: request.maxTokens ?? LIKELY_OUTPUT_TOKENS });

  return exchange.retrying(request.stream ?? config.stream, async (call) => {
    const unmasker = new StreamUnmasker(masker, prompt.output !== undefined);
    let [streamed, listening] = ["", call.stream];
    const onToken = (delta: string) => {
      if (!listening) return;
      const isDue = (streamed.length % RECHARGE_CHARACTERS) + delta.length >= RECHARGE_CHARACTERS;
      streamed += delta;
      if (isDue) exchange.chargeProvisionally({ inputTokens, outputTokens: estimateTokens([streamed]) });
      feed.write(unmasker.next(delta));
    };

    feed.beginAttempt();
    exchange.chargeProvisionally({ inputTokens, outputTokens: 0 });
    let answer: Answer;
    try {
      answer = toAnswer(await route.provider.generate(prompt, { ...call, onToken }));
    } catch (error) {
      // A reply that was begun is billed, though its count never came.
      if (streamed && !call.signal.aborted) exchange.charge(estimate(prompt, [streamed]));
      else if (!call.signal.aborted) exchange.chargeProvisionally(undefined);
      throw error;
    } finally {
      listening = false;
    }

    const { text = streamed } = answer;
    const toolCalls = toolCallsOf(answer, stepKey);
    exchange.charge(answer.usage ?? estimate(prompt, [text, ...toolCalls.map((each) => each.arguments)]));
    const restored = toolCalls.map((each) => restoreCall(each, masker, origins));
    const reply = replyOf({ ...answer, text: redacted(text, exchange.secrets) }, restored, request, masker);
    return { reply, remainder: unmasker.last(text.startsWith(streamed) ? text.slice(streamed.length) : "") };
  });
}

function replyOf({ text = "", finishReason }: Answer, toolCalls: ToolCall[], request: ModelRequest, masker: Masker) {
  if (finishReason === "refusal") throw new Fault("MODEL_REFUSED", `refused to answer: ${text || "it gave no reason"}`);
  // Half a tool call is of no use to anyone.
  if (finishReason === "length" && (!request.allowTruncated || toolCalls.length > 0)) {
    const limit = request.maxTokens === undefined ? "its limit of output tokens" : `${request.maxTokens} tokens`;
    throw new Fault(
      "MODEL_TRUNCATED",
      `had its reply truncated at ${limit} (finish reason: length). Raise maxTokens, or ask for less.`,
    );
  }
  const { text: restored, credentials } = masker.unmask(text, request.output !== undefined);
  return {
    text: restored.toWellFormed(),
    ...(credentials.length > 0 && { hidden: credentials.map(({ span }) => span) }),
    toolCalls,
    finishReason: toolCalls.length > 0 ? "tool_calls" : (finishReason ?? "stop"),
  } satisfies Partial<ModelReply>;
}

/** Asks a model, as one stored step of this name. */
export function callModel(ctx: ModelContext, step: string, given: ModelRequest): Promise<ModelReply> {
  return callModelWith(ctx, step, given, {});
}

export async function callModelWith(
  ctx: ModelContext,
  step: string,
  given: ModelRequest,
  privacy: Privacy,
): Promise<ModelReply> {
  checkOptions("callModel()", given, REQUEST_OPTIONS);
  checkTarget(given);
  const request = { ...given, messages: toMessages(given.messages) };
  const { baseUrl, credential, timeoutMs, attempts, price, stream, quiet, mock, purpose, provider, ...input } = request;

  return ctx.step(
    step,
    async ({ signal, key, annotate }): Promise<ModelReply> => {
      const began = performance.now();
      const exchange = new Exchange(ctx, step, request, signal);
      const source = { provider: exchange.route.name, model: exchange.route.model };
      const origin = { runId: ctx.runId, executor: ctx.id, step, callId: key, ...source };
      const feed = new TokenFeed(ctx, exchange.config.tokens, origin, quiet);
      // The failure is sent at once, since live events from a handler that has timed out are dropped.
      const interrupted = () => feed.fail(messageOf(signal.reason));
      const own = AbortSignal.any([signal]);
      own.addEventListener("abort", interrupted);
      try {
        const { reply, remainder } = await exchange.run(() => generate(exchange, request, feed, key, privacy));
        feed.end(remainder);
        const inCalls = reply.toolCalls.flatMap((call) => marksIn(call.arguments, call.hidden));
        addSecretMarks([...inCalls, ...marksIn(reply.text, reply.hidden)]);
        annotate({ "gen_ai.response.finish_reasons": [reply.finishReason] });
        return { ...reply, ...source, usage: exchange.usage, latencyMs: Math.round(performance.now() - began) };
      } catch (error) {
        feed.fail(messageOf(error));
        throw error;
      } finally {
        own.removeEventListener("abort", interrupted);
        annotate(attributesOf("chat", exchange, request));
      }
    },
    { input },
  );
}

async function vectorsOf(exchange: Exchange, texts: readonly string[], { dimensions, extra }: EmbeddingRequest) {
  const { provider } = exchange.route;
  const vectors: number[][] = [];
  for (let start = 0; start < texts.length; start += EMBEDDING_BATCH) {
    const input: string[] = [];
    // Each is numbered by itself, so that a text's vector does not depend on its neighbours.
    for (const text of texts.slice(start, start + EMBEDDING_BATCH))
      input.push((await exchange.config.sanitizer.newMasker(exchange.secrets, secretMarks())).hide(text));

    const likely = { inputTokens: estimateTokens(input), outputTokens: 0 };
    if (start === 0) await exchange.reserve({ inputTokens: estimateTokens(texts), outputTokens: 0 });
    exchange.chargeProvisionally(likely);
    const batch = await exchange.retrying(false, async (call) => {
      if (!provider.embed) throw new Fault("UNKNOWN_MODEL", "has a provider that makes no embeddings");
      return provider.embed({ input, dimensions, extra }, { ...call, onToken: () => undefined });
    });
    exchange.charge({ ...likely, inputTokens: batch.inputTokens ?? likely.inputTokens });
    if (batch.vectors.length !== input.length)
      throw new Fault("MODEL_FAILED", `gave ${batch.vectors.length} vectors for ${input.length} texts`);
    // The store refuses -0.
    vectors.push(...batch.vectors.map((vector) => vector.map((each) => each + 0)));
  }
  return vectors;
}

/** Turns texts into vectors, as one stored step of this name. */
export async function embed(ctx: ModelContext, step: string, request: EmbeddingRequest): Promise<EmbeddingReply> {
  checkOptions("embed()", request, EMBEDDING_OPTIONS);
  checkTarget(request);
  const texts = [request.input].flat();
  if (!texts.every((text) => typeof text === "string"))
    throw new TroupeError("INVALID_INPUT", "An embedding's input must be text, or a list of texts.");

  return ctx.step(
    step,
    async ({ signal, annotate }) => {
      const exchange = new Exchange(ctx, step, request, signal);
      const vectors = await exchange
        .run(() => vectorsOf(exchange, texts, request))
        .finally(() => annotate(attributesOf("embeddings", exchange)));
      return { vectors, provider: exchange.route.name, model: exchange.route.model, usage: exchange.usage };
    },
    { input: { model: request.model, texts, dimensions: request.dimensions } },
  );
}
