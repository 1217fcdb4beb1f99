import type OpenAI from "openai";
import { cannotTake, fileOf, isImage, urlOf } from "../files.ts";
import { fieldsOf } from "../json.ts";
import { type ChatMessage, type ContentPart, type MessageOf, textOf, type ToolCall } from "../messages.ts";
import type { ProviderCall } from "../provider.ts";
import type { Prompt } from "../request.ts";
import { withExtra } from "./extra.ts";
import { isMistrals, MISTRAL_ID, portableHistory, withAssistantAfterTools, withToolFilesAsUsers } from "./history.ts";
import { isReasoningModel } from "./openai-models.ts";
import { askingFor, schemaFormat } from "./output.ts";

/** The providers that speak Chat Completions, each in its own way. */
export type Dialect = "openai" | "gemini" | "mistral" | "nvidia" | "compatible";

type Body = OpenAI.ChatCompletionCreateParams;
type Part = OpenAI.ChatCompletionContentPart;

/** Some open models read their own ids, such as `functions.look:0`, so other servers get them as they are. */
const VALID_ID: Partial<Record<Dialect, RegExp>> = { mistral: MISTRAL_ID, openai: /^.{1,40}$/ };
const AUDIO_FORMATS = new Map<string, "wav" | "mp3">([
  ["audio/wav", "wav"],
  ["audio/x-wav", "wav"],
  ["audio/mpeg", "mp3"],
  ["audio/mp3", "mp3"],
]);
/** What Google has for a call that another model made. */
const NO_SIGNATURE = { google: { thought_signature: "skip_thought_signature_validator" } };

/** These refuse a history in which any of their turns lacks `reasoning_content`. */
export const needsAllReasoning = (model: string): boolean => /deepseek-(v[4-9]|flash|reasoner)/i.test(model);

function partOf(dialect: Dialect, part: ContentPart): Part {
  if (part.type === "text") return { type: "text", text: part.text };
  const file = fileOf(part);
  if (isImage(file)) return { type: "image_url", image_url: { url: urlOf(file) } };
  const [isPdf, format] = [file.mediaType === "application/pdf", AUDIO_FORMATS.get(file.mediaType)];
  if (isPdf && dialect === "mistral") return { type: "document_url", document_url: urlOf(file) } as unknown as Part;
  if (!isPdf && !format) throw cannotTake(file.mediaType);
  if ("url" in file) throw cannotTake(file.mediaType, " by its url. Give its bytes as data");
  if (format) return { type: "input_audio", input_audio: { data: file.base64, format } };
  return { type: "file", file: { filename: file.filename ?? "file.pdf", file_data: urlOf(file) } };
}

function callOf(
  dialect: Dialect,
  { id, name, arguments: json, extra }: ToolCall,
  index: number,
): OpenAI.ChatCompletionMessageToolCall {
  const own = dialect === "mistral" ? undefined : fieldsOf(extra).extra_content;
  const signature = own ?? (dialect === "gemini" && index === 0 ? NO_SIGNATURE : undefined);
  return {
    id,
    type: "function",
    function: { name, arguments: json },
    ...(signature !== undefined && { extra_content: signature }),
  };
}

function assistantOf(
  dialect: Dialect,
  model: string,
  message: MessageOf<"assistant">,
): OpenAI.ChatCompletionMessageParam {
  const { reasoning, reasoning_content = needsAllReasoning(model) ? "" : undefined } = fieldsOf(
    message.providerData?.value,
  );
  const calls = message.toolCalls?.map((call, index) => callOf(dialect, call, index));
  return {
    role: "assistant",
    content: message.content || null,
    tool_calls: calls?.length ? calls : undefined,
    ...{ reasoning, reasoning_content },
  };
}

function messagesOf(dialect: Dialect, model: string, messages: ChatMessage[]): OpenAI.ChatCompletionMessageParam[] {
  const ordered = dialect === "mistral" || isMistrals(model) ? withAssistantAfterTools(messages) : messages;
  return ordered.map((message): OpenAI.ChatCompletionMessageParam => {
    if (message.role === "system") return { role: "system", content: message.content };
    if (message.role === "assistant") return assistantOf(dialect, model, message);
    if (message.role === "tool") return { role: "tool", content: textOf(message), tool_call_id: message.toolCallId };
    const { content } = message;
    return {
      role: "user",
      content: typeof content === "string" ? content : content.map((part) => partOf(dialect, part)),
    };
  });
}

/** Only OpenAI holds a model to a schema and still lets it call tools. */
function formatOf(dialect: Dialect, prompt: Prompt): Body["response_format"] {
  const format =
    dialect === "nvidia" || (prompt.tools?.length && dialect !== "openai") ? undefined : schemaFormat(prompt);
  return format && { type: "json_schema", json_schema: format };
}

function toolsOf({ tools, toolChoice }: Prompt): Pick<Body, "tools" | "tool_choice"> {
  if (!tools?.length) return {};
  return {
    tools: tools.map(({ name, description, parameters: { $schema, ...parameters } }) => ({
      type: "function",
      function: { name, description, parameters },
    })),
    tool_choice:
      typeof toolChoice === "object" ? { type: "function", function: { name: toolChoice.name } } : toolChoice,
  };
}

function reasoningOf(
  dialect: Dialect,
  model: string,
  { reasoning }: Prompt,
): Pick<Body, "reasoning_effort"> | { thinking: object } {
  if (reasoning === "none" && needsAllReasoning(model)) return { thinking: { type: "disabled" } };
  // Mistral's is on or off.
  return { reasoning_effort: dialect === "mistral" && reasoning && reasoning !== "none" ? "high" : reasoning };
}

export function bodyOf(dialect: Dialect, prompt: Prompt, { model, stream }: ProviderCall): Body {
  const format = formatOf(dialect, prompt);
  const asked = prompt.output && !format ? askingFor(prompt.output, prompt.messages) : prompt.messages;
  const history = withToolFilesAsUsers(portableHistory(asked, prompt.tools, VALID_ID[dialect] ?? /./));
  // OpenAI's reasoning models refuse the older name, and other servers know no other.
  const limit =
    dialect === "openai" && (isReasoningModel(model) || model.startsWith("gpt-5"))
      ? "max_completion_tokens"
      : "max_tokens";
  const body: Body = {
    model,
    messages: messagesOf(dialect, model, history),
    ...toolsOf(prompt),
    response_format: format,
    ...reasoningOf(dialect, model, prompt),
    temperature: prompt.temperature,
    top_p: prompt.topP,
    stop: prompt.stop,
    frequency_penalty: prompt.frequencyPenalty,
    presence_penalty: prompt.presencePenalty,
    [limit]: prompt.maxTokens,
    [dialect === "mistral" ? "random_seed" : "seed"]: prompt.seed,
    stream,
    ...(stream && dialect !== "mistral" && { stream_options: { include_usage: true } }),
  };
  return withExtra(body, prompt.extra, "response_format", "stream");
}
