import { checkOptions, requestKeeper, secretMarks, TroupeError } from "#core";
import { attributesOf } from "./attributes.ts";
import { Exchange, type ModelContext } from "./exchange.ts";
import { Fault } from "./faults.ts";
import { estimateTokens } from "./prices.ts";
import type { EmbeddingReply, EmbeddingRequest } from "./request.ts";
import { EMBEDDING_OPTIONS } from "./request-options.ts";
import { checkTarget } from "./target.ts";

/** The most that every provider takes in one request. */
const EMBEDDING_BATCH = 96;

async function vectorsOf(exchange: Exchange, texts: readonly string[], { dimensions, extra }: EmbeddingRequest) {
  const { provider, name, model } = exchange.route;
  const sent: string[] = [];
  const vectors: number[][] = [];
  const keep = () =>
    requestKeeper()({ provider: name, model, ...(dimensions && { dimensions }), messages: [], input: sent });
  for (let start = 0; start < texts.length; start += EMBEDDING_BATCH) {
    const input: string[] = [];
    // Each is numbered by itself, so that a text's vector does not depend on its neighbours.
    for (const text of texts.slice(start, start + EMBEDDING_BATCH))
      input.push((await exchange.config.sanitizer.newMasker(exchange.secrets, secretMarks())).hide(text));

    const likely = { inputTokens: estimateTokens(input), outputTokens: 0 };
    if (start === 0) await exchange.reserve({ inputTokens: estimateTokens(texts), outputTokens: 0 });
    exchange.chargeProvisionally(likely);
    sent.push(...input);
    const asking = exchange.retrying(false, async (call) => {
      if (!provider.embed) throw new Fault("UNKNOWN_MODEL", "has a provider that makes no embeddings");
      return provider.embed(
        { input, dimensions, extra },
        { ...call, onToken: () => undefined, onReasoning: () => undefined },
      );
    });
    const batch = await asking.catch((error: unknown) => {
      keep();
      throw error;
    });
    exchange.charge({ ...likely, inputTokens: batch.inputTokens ?? likely.inputTokens });
    if (batch.vectors.length !== input.length)
      throw new Fault("MODEL_FAILED", `gave ${batch.vectors.length} vectors for ${input.length} texts`);
    // The store refuses -0.
    vectors.push(...batch.vectors.map((vector) => vector.map((each) => each + 0)));
  }
  keep();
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
