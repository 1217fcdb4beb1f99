import type Anthropic from "@anthropic-ai/sdk";
import { transformJSONSchema } from "@anthropic-ai/sdk/lib/transform-json-schema";
import { isPlain } from "#core";
import { parseJson } from "../json.ts";
import type { ChatMessage, ContentPart, ToolCall } from "../messages.ts";
import type { ProviderCall } from "../provider.ts";
import type { Prompt } from "../request.ts";
import { imageOf } from "./images.ts";
import { askingFor, strictForm } from "./output.ts";

type Block = Anthropic.ContentBlockParam;
type Body = Anthropic.MessageCreateParams;

const WITHOUT_OUTPUT_FORMAT = /^claude-(3|(sonnet|opus)-4(-0|-1|-\d{8}|$))/;

const idFor = (id: string) => id.replace(/[^\w-]/g, "_");

/** The API refuses a block of nothing but white space. */
const textBlocks = (text: string): Block[] => (text.trim() ? [{ type: "text", text }] : []);

function partBlocks(part: ContentPart): Block[] {
  if (part.type === "text") return textBlocks(part.text);
  const image = imageOf(part);
  if ("url" in image) return [{ type: "image", source: { type: "url", url: image.url } }];
  const media_type = image.mediaType as Anthropic.Base64ImageSource["media_type"];
  return [{ type: "image", source: { type: "base64", media_type, data: image.base64 } }];
}

function useBlock({ id, name, arguments: json }: ToolCall): Block {
  const input = parseJson(json);
  return { type: "tool_use", id: idFor(id), name, input: isPlain(input) ? input : {} };
}

const thinkingOf = ({ extra }: ToolCall) =>
  isPlain(extra) && Array.isArray(extra.thinking) ? (extra.thinking as Block[]) : [];

function blocksOf(message: ChatMessage): Block[] {
  const { content } = message;
  if (typeof content !== "string") return content.flatMap(partBlocks);
  if (message.role === "tool")
    return [
      {
        type: "tool_result",
        tool_use_id: idFor(message.toolCallId),
        content,
        ...(message.isError && { is_error: true }),
      },
    ];
  const calls = message.role === "assistant" ? (message.toolCalls ?? []) : [];
  return [...calls.flatMap(thinkingOf), ...textBlocks(content), ...calls.map(useBlock)];
}

/** The results of one turn's tools must all be in the next message, so neighbours of one side are joined. */
function turnsOf(messages: readonly ChatMessage[]): Anthropic.MessageParam[] {
  const turns: { role: "user" | "assistant"; content: Block[] }[] = [];
  for (const message of messages.filter(({ role }) => role !== "system")) {
    const [role, content, last] = [
      message.role === "assistant" ? "assistant" : "user",
      blocksOf(message),
      turns.at(-1),
    ] as const;
    if (last?.role === role) last.content.push(...content);
    else if (content.length > 0) turns.push({ role, content });
  }
  return turns.length > 0 ? turns : [{ role: "user", content: "Begin." }];
}

function toolsOf({ tools, toolChoice = "auto" }: Prompt): Pick<Body, "tools" | "tool_choice"> {
  if (!tools?.length) return {};
  return {
    tools: tools.map(({ name, description, parameters }) => ({
      name,
      description,
      input_schema: { ...parameters, type: "object" },
    })),
    tool_choice:
      typeof toolChoice === "object"
        ? { type: "tool", name: toolChoice.name }
        : { type: toolChoice === "required" ? "any" : toolChoice },
  };
}

export function bodyOf(prompt: Prompt, { model, stream }: ProviderCall): Body {
  const { output } = prompt;
  const strict = output?.type === "object" && !WITHOUT_OUTPUT_FORMAT.test(model) ? strictForm(output) : undefined;
  const messages = output && !strict ? askingFor(output, prompt.messages) : prompt.messages;
  const system = messages.flatMap((message) => (message.role === "system" ? [message.content] : [])).join("\n\n");
  return {
    model,
    max_tokens: prompt.maxTokens ?? (/^claude-3-(haiku|opus|sonnet)/.test(model) ? 4096 : 8192),
    system: system || undefined,
    messages: turnsOf(messages),
    ...toolsOf(prompt),
    ...(strict && { output_config: { format: { type: "json_schema", schema: transformJSONSchema(strict) } } }),
    stop_sequences: prompt.stop,
    ...{ temperature: prompt.temperature, top_p: prompt.topP },
    ...prompt.extra,
    stream,
  };
}
