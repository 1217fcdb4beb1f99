import { isPlain } from "#core";
import { parseJson } from "../json.ts";
import type { ChatMessage, ContentPart, ToolCall } from "../messages.ts";
import type { Prompt } from "../request.ts";
import { destinationOf } from "./places.ts";
import type { ToolOrigins } from "./tool-calls.ts";
import type { Source, Masker } from "./masker.ts";

/** One pass over a prompt. `mask` gives placeholders, and `filter` is the user's last change. */
interface Pass {
  mask(text: string, source: Source): string;
  filter(text: string): string;
  placesOf(call: ToolCall): string[];
}

/** A JSON string, or else a bare value that holds a placeholder. */
const STRING_OR_PLACEHOLDER = /"[^"\\]*(?:\\.[^"\\]*)*"|(?<![\w.+-])[\w.+-]*\[[A-Z][A-Z\d_]{0,50}\][\w.+-]*/g;

/** Changes the texts in a JSON value, keys included. A number that is changed becomes text. */
function inValue(value: unknown, change: (text: string) => string): unknown {
  if (typeof value === "string") return change(value);
  if (typeof value === "number") {
    const changed = change(String(value));
    return changed === String(value) ? value : changed;
  }
  if (Array.isArray(value)) return value.map((item) => inValue(item, change));
  if (!isPlain(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, field]) => [change(key), inValue(field, change)]));
}

function inCall(given: ToolCall, pass: Pass): ToolCall {
  const { hidden, withheld, ...call } = given;
  // A call that was not made has sent nothing anywhere.
  const source: Source = { role: "assistant", places: withheld ? [] : pass.placesOf(given), hidden };
  // Only the whole text shows a value beside its name, such as `password`.
  const masked = pass.mask(call.arguments, source);
  if (masked === call.arguments && pass.filter(masked) === masked) return call;
  if (parseJson(call.arguments) === undefined) return { ...call, arguments: pass.filter(masked) };
  const quoted = masked.replace(STRING_OR_PLACEHOLDER, (part) => (part.startsWith('"') ? part : `"${part}"`));
  // A rule whose match spans two values breaks the JSON, and providers refuse a history with such a call.
  const value = parseJson(quoted) ?? { arguments: masked };
  return { ...call, arguments: JSON.stringify(inValue(value, (text) => pass.filter(text))) };
}

function inMessages(messages: readonly ChatMessage[], pass: Pass): ChatMessage[] {
  const change = (text: string, source: Source) => pass.filter(pass.mask(text, source));
  const calls = new Map<string, ToolCall>();
  return messages.map((message): ChatMessage => {
    if (message.role === "assistant") {
      const { hidden, toolCalls, ...rest } = message;
      for (const call of toolCalls ?? []) calls.set(call.id, call);
      const content = change(rest.content, { role: "assistant", hidden });
      return { ...rest, content, ...(toolCalls && { toolCalls: toolCalls.map((call) => inCall(call, pass)) }) };
    }
    const answered = message.role === "tool" ? calls.get(message.toolCallId) : undefined;
    const source = { role: message.role, places: answered && pass.placesOf(answered) };
    if (message.role === "system") return { ...message, content: change(message.content, source) };
    const inPart = (part: ContentPart): ContentPart => {
      if (part.type === "text") return { ...part, text: change(part.text, source) };
      return part.type === "file" && part.filename ? { ...part, filename: change(part.filename, source) } : part;
    };
    const { content } = message;
    return { ...message, content: typeof content === "string" ? change(content, source) : content.map(inPart) };
  });
}

/** What stays the same from turn to turn comes first, so that a longer conversation keeps its numbers. */
function inPrompt(prompt: Prompt, pass: Pass): Prompt {
  const within = <T>(value: T) => inValue(value, (text) => pass.filter(pass.mask(text, { role: "system" }))) as T;
  const { temperature, topP, maxTokens, seed, frequencyPenalty, presencePenalty, extra, toolChoice, mock } = prompt;
  return {
    ...{ temperature, topP, maxTokens, seed, frequencyPenalty, presencePenalty, extra, toolChoice, mock },
    ...(prompt.reasoning && { reasoning: prompt.reasoning }),
    ...(prompt.cache !== undefined && { cache: prompt.cache }),
    tools: prompt.tools?.map(({ name, description, parameters }) => ({
      name,
      description: within(description),
      parameters: within(parameters),
    })),
    output: within(prompt.output),
    ...(prompt.outputName && { outputName: within(prompt.outputName) }),
    ...(prompt.metadata && { metadata: within(prompt.metadata) }),
    stop: within(prompt.stop),
    messages: inMessages(prompt.messages, pass),
  };
}

/** The prompt alone, with placeholders in all the text that a model would read. */
export function hidePrompt(prompt: Prompt, masker: Masker, origins: ToolOrigins): Prompt {
  inPrompt(prompt, { mask: (text, source) => (masker.read(text, source), text), filter: String, placesOf: () => [] });
  return inPrompt(prompt, {
    mask: (text, source) => masker.mask(text, source),
    filter: masker.filter,
    placesOf: ({ name, arguments: json }) => destinationOf(name, parseJson(json), origins.get(name)).places,
  });
}
