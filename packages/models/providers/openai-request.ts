import { createHash } from "node:crypto";
import type OpenAI from "openai";
import { isPlain } from "#core";
import { parseJson } from "../json.ts";
import type { ChatMessage, ContentPart, ToolCall } from "../messages.ts";
import type { ProviderCall } from "../provider.ts";
import type { Prompt } from "../request.ts";
import { imageOf } from "./images.ts";
import { askingFor, strictForm } from "./output.ts";

/** The providers that speak Chat Completions, each in its own way. */
export type Dialect = "openai" | "gemini" | "mistral" | "nvidia" | "compatible";

type Body = OpenAI.ChatCompletionCreateParams;

/** Mistral takes only nine letters or digits, and a conversation may have begun with another provider. */
function idFor(dialect: Dialect, id: string): string {
  const fits = dialect === "mistral" ? /^[a-z\d]{9}$/i.test(id) : id.length <= 40 || dialect !== "openai";
  return fits ? id : createHash("sha256").update(id).digest("hex").slice(0, 9);
}

function partOf(part: ContentPart): OpenAI.ChatCompletionContentPart {
  if (part.type === "text") return { type: "text", text: part.text };
  const image = imageOf(part);
  return {
    type: "image_url",
    image_url: { url: "url" in image ? image.url : `data:${image.mediaType};base64,${image.base64}` },
  };
}

function callOf(
  dialect: Dialect,
  { id, name, arguments: json, extra }: ToolCall,
): OpenAI.ChatCompletionMessageToolCall {
  const signature = dialect !== "mistral" && isPlain(extra) ? extra.extra_content : undefined;
  return {
    id: idFor(dialect, id),
    type: "function",
    // Most servers parse the history's arguments, and would refuse the turn that lets a model mend its own.
    function: { name, arguments: isPlain(parseJson(json)) ? json : "{}" },
    ...(signature !== undefined && { extra_content: signature }),
  };
}

function messageOf(dialect: Dialect, message: ChatMessage): OpenAI.ChatCompletionMessageParam {
  switch (message.role) {
    case "system":
      return { role: "system", content: message.content };
    case "user":
      return {
        role: "user",
        content: typeof message.content === "string" ? message.content : message.content.map(partOf),
      };
    case "tool":
      return { role: "tool", content: message.content, tool_call_id: idFor(dialect, message.toolCallId) };
    case "assistant":
      if (!message.toolCalls?.length) return { role: "assistant", content: message.content };
      return {
        role: "assistant",
        content: message.content || null,
        tool_calls: message.toolCalls.map((call) => callOf(dialect, call)),
      };
  }
}

/** Only OpenAI holds a model to a schema and still lets it call tools. None enforces anything but an object. */
function formatOf(dialect: Dialect, { output, outputName, tools }: Prompt): Body["response_format"] {
  if (output?.type !== "object" || dialect === "nvidia" || (tools?.length && dialect !== "openai")) return undefined;
  const strict = strictForm(output);
  const { $schema, ...schema } = strict ?? output;
  const wanted = outputName ?? output.title;
  const name = typeof wanted === "string" && /^[\w-]{1,64}$/.test(wanted) ? wanted : "output";
  return { type: "json_schema", json_schema: { name, schema, strict: strict !== undefined } };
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

export function bodyOf(dialect: Dialect, prompt: Prompt, { model, stream }: ProviderCall): Body {
  const format = formatOf(dialect, prompt);
  const messages = prompt.output && !format ? askingFor(prompt.output, prompt.messages) : prompt.messages;
  // OpenAI's reasoning models refuse the older name, and other servers know no other.
  const limit = dialect === "openai" && /^(o\d|gpt-([5-9]|\d\d))/.test(model) ? "max_completion_tokens" : "max_tokens";
  return {
    model,
    messages: messages.map((message) => messageOf(dialect, message)),
    ...toolsOf(prompt),
    response_format: format,
    temperature: prompt.temperature,
    top_p: prompt.topP,
    stop: prompt.stop,
    frequency_penalty: prompt.frequencyPenalty,
    presence_penalty: prompt.presencePenalty,
    [limit]: prompt.maxTokens,
    [dialect === "mistral" ? "random_seed" : "seed"]: prompt.seed,
    ...prompt.extra,
    stream,
    ...(stream && dialect !== "mistral" && { stream_options: { include_usage: true } }),
  };
}
