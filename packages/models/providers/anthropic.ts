import { type AnthropicLanguageModelOptions, createAnthropic } from "@ai-sdk/anthropic";
import { getModelCapabilities } from "@ai-sdk/anthropic/internal";
import type { ProviderCall } from "../provider.ts";
import type { Answer, Prompt } from "../request.ts";
import { generateWith } from "./ai-sdk/built-in.ts";
import { optionsOf } from "./ai-sdk/options.ts";
import { schemaFormat } from "./output.ts";
import { baseUrlOf } from "./sdk.ts";

/** For another maker's model behind Anthropic's API, whose own limit nobody here knows. */
const OTHERS_MAX_TOKENS = 8192;

/** Eager streaming would change the tools between streamed and whole calls, and with them the cache and the signatures. */
const OPTIONS: AnthropicLanguageModelOptions = { toolStreaming: false, structuredOutputMode: "outputFormat" };

export function generate(prompt: Prompt, call: ProviderCall): Promise<Answer> {
  const { model: name, apiKey = "none" } = call;
  const { origin, pathname } = baseUrlOf(call);
  // People give a server's origin, its API's root or the whole endpoint.
  const baseURL = `${origin}${pathname.replace(/(\/v1(\/messages)?)?\/*$/, "")}/v1`;
  // Gateways look for the key in one header or the other.
  const headers = { authorization: `Bearer ${apiKey}` };
  const format = schemaFormat(prompt);
  const enforced = format?.strict && getModelCapabilities(name).supportsStructuredOutput ? format : undefined;
  const maxTokens = prompt.maxTokens ?? (name.includes("claude") ? undefined : OTHERS_MAX_TOKENS);
  return generateWith(
    {
      modelWith: (fetch) => createAnthropic({ baseURL, apiKey, headers, fetch })(name),
      optionsFor: (model) => optionsOf(model, { ...prompt, maxTokens }, enforced, { anthropic: OPTIONS }),
      kept: ["output_config.format", "stream"],
    },
    prompt,
    call,
  );
}
