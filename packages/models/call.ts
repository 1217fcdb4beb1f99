import { addSecretMarks, checkOptions, ensure, hasCode, messageOf } from "#core";
import { attributesOf } from "./attributes.ts";
import { Exchange, type ModelContext } from "./exchange.ts";
import { type CallHints, generate, type Progress } from "./generate.ts";
import { toMessages } from "./messages.ts";
import type { ModelReply, ModelRequest } from "./request.ts";
import { REQUEST_OPTIONS } from "./request-options.ts";
import { marksIn } from "./sanitizer/marks.ts";
import { checkTarget } from "./target.ts";
import { TokenFeed } from "./token-feed.ts";

/** For each handler, the ignored settings that it has an event for. */
const reported = new WeakMap<ModelContext, Set<string>>();

/** A loop makes many calls with the same settings, and one event for each setting says it all. */
function reportIgnored(ctx: ModelContext, { provider, model, ignored = [] }: ModelReply): void {
  for (const { setting, reason } of ignored) {
    const [seen, key] = [ensure(reported, ctx, () => new Set<string>()), `${provider}/${model} ${setting}`];
    if (!seen.has(key)) ctx.emit("setting.ignored", { provider, model, setting, reason });
    seen.add(key);
  }
}

/** What decides the reply, whose digest is stored with the step. The way to the model is no part of it. */
function inputOf(request: ModelRequest) {
  const { baseUrl, credential, timeoutMs, attempts, price, stream, quiet, mock, purpose, cache, provider, ...input } =
    request;
  return typeof input.model === "object" ? { ...input, model: input.model.modelId } : input;
}

/** Asks a model, as one stored step of this name. */
export function callModel(ctx: ModelContext, step: string, given: ModelRequest): Promise<ModelReply> {
  return callModelWith(ctx, step, given, {});
}

export async function callModelWith(
  ctx: ModelContext,
  step: string,
  given: ModelRequest,
  hints: CallHints,
): Promise<ModelReply> {
  checkOptions("callModel()", given, REQUEST_OPTIONS);
  checkTarget(given);
  const request = { ...given, messages: toMessages(given.messages) };
  const { transcript } = hints;

  const stored = await ctx.step(
    step,
    async ({ signal, key, annotate }): Promise<ModelReply> => {
      const began = performance.now();
      const exchange = new Exchange(ctx, step, request, signal);
      const source = { provider: exchange.route.name, model: exchange.route.model };
      const origin = {
        runId: ctx.runId,
        executor: ctx.id,
        step,
        callId: key,
        ...source,
        ...(transcript && { messageId: transcript.messageId }),
      };
      const feed = new TokenFeed(ctx, exchange.config.tokens, origin, request.quiet);
      // The failure is sent at once, since live events from a handler that has timed out are dropped.
      const interrupted = () => void (signal.aborted && feed.fail(messageOf(signal.reason)));
      exchange.signal.addEventListener("abort", interrupted);
      const progress: Progress = {};
      const whatWasSaid = (error: unknown) => {
        const reply = transcript && hasCode(signal.reason, "INTERRUPTED") && progress.takeReply?.();
        if (!reply) throw error;
        return { reply: { ...reply, stopped: true as const }, remainder: "" };
      };
      try {
        const { reply, remainder } = await exchange
          .run(() => generate(exchange, request, feed, key, hints, progress))
          .catch(whatWasSaid);
        feed.end(remainder);
        const inCalls = reply.toolCalls.flatMap((call) => marksIn(call.arguments, call.hidden));
        addSecretMarks([...inCalls, ...marksIn(reply.text, reply.hidden)]);
        annotate({ "gen_ai.response.finish_reasons": [reply.finishReason] });
        const latencyMs = Math.round(performance.now() - began);
        return { ...reply, ...source, usage: exchange.usage, latencyMs, ...(transcript && { at: transcript.now() }) };
      } catch (error) {
        feed.fail(messageOf(error));
        throw error;
      } finally {
        exchange.signal.removeEventListener("abort", interrupted);
        annotate(attributesOf("chat", exchange, request));
      }
    },
    { input: inputOf(request) },
  );
  reportIgnored(ctx, stored);
  return stored;
}
