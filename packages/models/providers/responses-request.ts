import type OpenAI from "openai";
import { cannotTake, fileOf, isImage, urlOf } from "../files.ts";
import { fieldsOf } from "../json.ts";
import type { ChatMessage, ContentPart } from "../messages.ts";
import type { ProviderCall } from "../provider.ts";
import type { Prompt } from "../request.ts";
import { withExtra } from "./extra.ts";
import { portableHistory } from "./history.ts";
import { type Part, partsOf } from "./layout.ts";
import { isReasoningModel } from "./openai-models.ts";
import { askingFor, schemaFormat } from "./output.ts";

/** A request to OpenAI's Responses API. */

type Body = OpenAI.Responses.ResponseCreateParams;
type Item = OpenAI.Responses.ResponseInputItem;

/** The API refuses a lower limit. */
const MIN_OUTPUT_TOKENS = 16;

function contentOf(part: ContentPart): OpenAI.Responses.ResponseInputContent {
  if (part.type === "text") return { type: "input_text", text: part.text };
  const file = fileOf(part);
  if (isImage(file)) return { type: "input_image", image_url: urlOf(file), detail: "auto" };
  if (/^(audio|video)\//.test(file.mediaType)) throw cannotTake(file.mediaType);
  if ("url" in file) return { type: "input_file", file_url: file.url };
  const filename = file.filename ?? (file.mediaType === "application/pdf" ? "file.pdf" : "file");
  return { type: "input_file", filename, file_data: urlOf(file) };
}

/** An item has its id only beside the reasoning that came with it, or OpenAI would ask for that. */
function itemOf(part: Part): Item {
  const meta = fieldsOf(part.meta);
  const id = typeof meta.id === "string" ? meta.id : undefined;
  if (part.type === "call")
    return { type: "function_call", id, call_id: part.call.id, name: part.call.name, arguments: part.call.arguments };
  if (part.type === "reasoning") return part.meta as OpenAI.Responses.ResponseReasoningItem;
  const phase = meta.phase as OpenAI.Responses.EasyInputMessage["phase"];
  if (id === undefined) return { role: "assistant", content: part.text, phase };
  const content = [{ type: "output_text" as const, text: part.text, annotations: [] }];
  return { type: "message", id, role: "assistant", status: "completed", content, phase };
}

function itemsOf(message: ChatMessage): Item[] {
  if (message.role === "assistant") return partsOf(message).map(itemOf);
  const content = typeof message.content === "string" ? message.content : message.content.map(contentOf);
  if (message.role === "tool") return [{ type: "function_call_output", call_id: message.toolCallId, output: content }];
  return [{ role: message.role, content }];
}

function toolsOf({ tools, toolChoice }: Prompt): Pick<Body, "tools" | "tool_choice"> {
  if (!tools?.length) return {};
  return {
    // Strict is the default here, and would make every optional field required.
    tools: tools.map(({ name, description, parameters: { $schema, ...parameters } }) => ({
      type: "function",
      name,
      description,
      parameters,
      strict: false,
    })),
    tool_choice: typeof toolChoice === "object" ? { type: "function", name: toolChoice.name } : toolChoice,
  };
}

export function responsesBody(prompt: Prompt, { model, stream }: ProviderCall): Body {
  const { output, reasoning: effort, maxTokens } = prompt;
  const format = schemaFormat(prompt);
  const messages = output && !format ? askingFor(output, prompt.messages) : prompt.messages;
  const body: Body = {
    model,
    input: portableHistory(messages, prompt.tools).flatMap(itemsOf),
    ...toolsOf(prompt),
    text: format && { format: { type: "json_schema", ...format } },
    temperature: prompt.temperature,
    top_p: prompt.topP,
    max_output_tokens: maxTokens && Math.max(maxTokens, MIN_OUTPUT_TOKENS),
    reasoning: effort && { effort, summary: effort === "none" ? undefined : "auto" },
    // OpenAI keeps nothing, so the reasoning travels with the conversation.
    store: false,
    include: isReasoningModel(model) || effort ? ["reasoning.encrypted_content"] : undefined,
    stream,
  };
  return withExtra(body, prompt.extra, "text.format", "stream");
}
