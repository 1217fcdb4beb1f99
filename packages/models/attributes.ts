import type { Attributes } from "#core";
import type { Exchange } from "./exchange.ts";
import type { ModelRequest } from "./request.ts";

/** OpenTelemetry's names for the providers, where they are not ours. */
const PROVIDERS: Readonly<Record<string, string>> = {
  "amazon-bedrock": "aws.bedrock",
  azure: "azure.ai.openai",
  bedrock: "aws.bedrock",
  gemini: "gcp.gemini",
  google: "gcp.gen_ai",
  mistral: "mistral_ai",
  vertex: "gcp.vertex_ai",
  xai: "x_ai",
};

/** A call in the words of OpenTelemetry's GenAI conventions. Prompts and replies are left out. */
export function attributesOf(
  operation: "chat" | "embeddings",
  { route, usage }: Exchange,
  request: Partial<ModelRequest> = {},
): Attributes {
  return {
    "gen_ai.operation.name": operation,
    "gen_ai.provider.name": PROVIDERS[route.name] ?? route.name,
    "gen_ai.request.model": route.model,
    "gen_ai.request.temperature": request.temperature,
    "gen_ai.request.top_p": request.topP,
    "gen_ai.request.max_tokens": request.maxTokens,
    "gen_ai.usage.input_tokens": usage.inputTokens,
    "gen_ai.usage.output_tokens": usage.outputTokens,
    "gen_ai.usage.cache_read.input_tokens": usage.cachedInputTokens,
    "gen_ai.usage.cache_creation.input_tokens": usage.cacheWriteTokens,
    "gen_ai.usage.reasoning.output_tokens": usage.reasoningTokens,
    "troupe.cost_usd": usage.costUsd ?? undefined,
  };
}
