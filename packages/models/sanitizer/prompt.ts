import { isPlain } from "#core";
import { parseJson } from "../json.ts";
import type { ChatMessage } from "../messages.ts";
import type { Prompt } from "../request.ts";
import type { Veil } from "./veil.ts";

type Change = (text: string) => string;

/** Changes the texts in a JSON value, keys included. A number that is changed becomes text. */
function inValue(value: unknown, change: Change): unknown {
  if (typeof value === "string") return change(value);
  if (typeof value === "number") {
    const changed = change(String(value));
    return changed === String(value) ? value : changed;
  }
  if (Array.isArray(value)) return value.map((item) => inValue(item, change));
  if (!isPlain(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, field]) => [change(key), inValue(field, change)]));
}

function inArguments(json: string, change: Change): string {
  // Only the whole text shows a value beside its name, such as `password`.
  const whole = change(json);
  const value = whole === json ? undefined : parseJson(json);
  return value === undefined ? whole : JSON.stringify(inValue(value, change));
}

function inMessage(message: ChatMessage, change: Change): ChatMessage {
  const { content } = message;
  if (typeof content !== "string")
    return {
      ...message,
      role: "user",
      content: content.map((part) => (part.type === "text" ? { ...part, text: change(part.text) } : part)),
    };
  const changed = { ...message, content: change(content) };
  if (changed.role !== "assistant" || !changed.toolCalls) return changed;
  return {
    ...changed,
    toolCalls: changed.toolCalls.map((call) => ({ ...call, arguments: inArguments(call.arguments, change) })),
  };
}

/** What stays the same from turn to turn comes first, so that a longer conversation keeps its numbers. */
function inPrompt(prompt: Prompt, change: Change): Prompt {
  const within = <T>(value: T) => inValue(value, change) as T;
  const { temperature, topP, maxTokens, seed, frequencyPenalty, presencePenalty, extra, toolChoice, mock } = prompt;
  return {
    ...{ temperature, topP, maxTokens, seed, frequencyPenalty, presencePenalty, extra, toolChoice, mock },
    tools: prompt.tools?.map(({ name, description, parameters }) => ({
      name,
      description: within(description),
      parameters: within(parameters),
    })),
    output: within(prompt.output),
    ...(prompt.outputName && { outputName: within(prompt.outputName) }),
    ...(prompt.metadata && { metadata: within(prompt.metadata) }),
    stop: within(prompt.stop),
    messages: prompt.messages.map((message) => inMessage(message, change)),
  };
}

/** The prompt alone, with placeholders in all the text that a model would read. */
export function hidePrompt(prompt: Prompt, veil: Veil): Prompt {
  inPrompt(prompt, (text) => (veil.read(text), text));
  return inPrompt(prompt, (text) => veil.hide(text));
}
