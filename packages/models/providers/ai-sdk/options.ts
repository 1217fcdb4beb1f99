import type { LanguageModelV3CallOptions, LanguageModelV3Prompt, SharedV3ProviderOptions } from "@ai-sdk/provider";
import { attachmentsOf, cannotTake, fileOf } from "../../files.ts";
import type { ChatMessage } from "../../messages.ts";
import type { LanguageModel } from "../../provider.ts";
import type { Prompt } from "../../request.ts";
import { merged } from "../extra.ts";
import {
  isMistrals,
  MISTRAL_ID,
  portableHistory,
  withAssistantAfterTools,
  withCallsInWords,
  withToolFilesAsUsers,
} from "../history.ts";
import { askingFor, schemaFormat } from "../output.ts";
import { promptOf } from "./prompt.ts";
import { reasoningOptions } from "./reasoning.ts";

/** A prompt as the options of a call to one of the AI SDK's models. */

export type Format = ReturnType<typeof schemaFormat>;

const CLAUDE_FILES = /^(image\/(png|jpeg|gif|webp|\*)|application\/pdf)$/;
const CACHE_POINT: SharedV3ProviderOptions = {
  anthropic: { cacheControl: { type: "ephemeral" } },
  bedrock: { cachePoint: { type: "default" } },
};

export const isClaude = ({ modelId }: LanguageModel): boolean => modelId.includes("claude");

const speaksAnthropic = ({ provider }: LanguageModel) => provider.includes("anthropic");

/** Several others would send a tool's file as JSON text of its bytes. */
const takesToolFiles = (model: LanguageModel) => speaksAnthropic(model) && model.specificationVersion !== "v2";

function historyFor(
  model: LanguageModel,
  { tools, toolChoice }: Prompt,
  messages: readonly ChatMessage[],
): ChatMessage[] {
  const isMistral = model.provider.startsWith("mistral") || isMistrals(model.modelId);
  const portable = portableHistory(messages, tools, isMistral ? MISTRAL_ID : undefined);
  // Bedrock's package would drop them, and the model would answer without what its tools found.
  if (model.provider === "amazon-bedrock" && (!tools?.length || toolChoice === "none"))
    return withCallsInWords(portable);
  const history = takesToolFiles(model) ? portable : withToolFilesAsUsers(portable);
  return isMistral ? withAssistantAfterTools(history) : history;
}

/** One point after what all calls share, and one at the end, up to which the next call will read. */
function withCachePoints(prompt: LanguageModelV3Prompt): LanguageModelV3Prompt {
  return prompt.map((message, index) =>
    message.role === "system" || index === prompt.length - 1 ? { ...message, providerOptions: CACHE_POINT } : message,
  );
}

function toolsOf({ tools, toolChoice = "auto" }: Prompt): Pick<LanguageModelV3CallOptions, "tools" | "toolChoice"> {
  if (!tools?.length) return {};
  return {
    tools: tools.map(({ name, description, parameters: { $schema, ...schema } }) => ({
      type: "function",
      name,
      description,
      inputSchema: { ...schema, type: "object" },
    })),
    toolChoice: typeof toolChoice === "object" ? { type: "tool", toolName: toolChoice.name } : { type: toolChoice },
  };
}

/** `format` is the output schema if the model can be held to it. Otherwise the schema is asked for in words. */
export function optionsOf(
  model: LanguageModel,
  prompt: Prompt,
  format: Format,
  providerOptions?: object,
): LanguageModelV3CallOptions {
  const { output, tools, reasoning } = prompt;
  // Anthropic's package drops a tool's file that Claude cannot take, and the model would never know.
  for (const { mediaType } of prompt.messages.flatMap(attachmentsOf).map(fileOf))
    if (speaksAnthropic(model) && !CLAUDE_FILES.test(mediaType)) throw cannotTake(mediaType);

  const history = historyFor(model, prompt, output && !format ? askingFor(output, prompt.messages) : prompt.messages);
  const messages = promptOf(model, history);
  // Writing to the cache costs more than plain input, so a call that stands alone goes without.
  const { cache = Boolean(tools?.length) || history.some(({ role }) => role === "assistant") } = prompt;
  const knowsReasoning = model.specificationVersion === "v4";
  return {
    prompt: cache && isClaude(model) ? withCachePoints(messages) : messages,
    ...toolsOf(prompt),
    responseFormat: format && { type: "json", name: format.name, schema: format.schema },
    maxOutputTokens: prompt.maxTokens,
    temperature: prompt.temperature,
    topP: prompt.topP,
    stopSequences: prompt.stop,
    seed: prompt.seed,
    frequencyPenalty: prompt.frequencyPenalty,
    presencePenalty: prompt.presencePenalty,
    ...(knowsReasoning && { reasoning }),
    providerOptions: merged(
      reasoning && !knowsReasoning ? reasoningOptions(model, reasoning) : {},
      providerOptions,
    ) as SharedV3ProviderOptions,
  };
}
