import { createHash } from "node:crypto";
import { isPlain } from "#core";
import { attachmentsOf } from "../files.ts";
import { parseJson } from "../json.ts";
import { type ChatMessage, type ContentPart, type MessageOf, textOf, type ToolCall } from "../messages.ts";

/**
 * Makes a history that one provider wrote fit for any other. What is done to a message depends only on those before
 * it, so that a longer history begins as the shorter one did, which caches and signed reasoning rely on.
 */

/** What Anthropic and OpenAI both take. */
const COMMON_ID = /^[\w-]{1,40}$/;
export const MISTRAL_ID = /^[a-z\d]{9}$/i;
/** Providers refuse an empty message, and some refuse two of one role in a row, so it cannot just go. */
const EMPTY = "(empty)";

function filled(content: string | ContentPart[]): string | ContentPart[] {
  if (typeof content === "string") return content.trim() ? content : EMPTY;
  const parts = content.filter((part) => part.type !== "text" || part.text.trim());
  return parts.length > 0 ? parts : EMPTY;
}

function callFor(call: ToolCall, taken: Set<string>, validId: RegExp, tools: readonly { name: string }[]): ToolCall {
  let { id } = call;
  while (!validId.test(id) || taken.has(id))
    id = createHash("sha256").update(`${id}/${taken.size}`).digest("hex").slice(0, 9);
  taken.add(id);
  // A model can make up a name or break its JSON. Servers would refuse the very turn that lets it mend that.
  const name = tools.some((tool) => tool.name === call.name)
    ? call.name
    : call.name.replace(/[^\w-]/g, "_").slice(0, 64) || "tool";
  return { ...call, id, name, arguments: isPlain(parseJson(call.arguments)) ? call.arguments : "{}" };
}

/** A result whose call is gone, as a trimmed history can have. */
function asUsers({ content, name = "a tool" }: MessageOf<"tool">): ChatMessage {
  const parts = typeof content === "string" ? [{ type: "text" as const, text: content }] : content;
  return { role: "user", content: filled([{ type: "text", text: `The result of ${name}:` }, ...parts]) };
}

/** Each call gets an id of its own that `validId` allows, and one result directly after it, which has the call's name. */
export function portableHistory(
  messages: readonly ChatMessage[],
  tools: readonly { name: string }[] = [],
  validId = COMMON_ID,
): ChatMessage[] {
  const taken = new Set<string>();
  const placed = new Set<number>();
  return messages.flatMap((message, index): ChatMessage[] => {
    if (message.role === "system") return message.content.trim() ? [message] : [];
    if (message.role === "user") return [{ ...message, content: filled(message.content) }];
    if (message.role === "tool") return placed.has(index) ? [] : [asUsers(message)];
    const content = message.content.trim() ? message.content : "";
    if (!message.toolCalls?.length) return [{ ...message, content: content || EMPTY }];

    const answers = new Map<number, MessageOf<"tool">>();
    for (let at = index + 1, next = messages[at]; next && next.role !== "assistant"; next = messages[++at])
      if (next.role === "tool") answers.set(at, next);
    const results: ChatMessage[] = [];
    const toolCalls = message.toolCalls.map((given) => {
      const call = callFor(given, taken, validId, tools);
      const [at, answer] =
        [...answers].find(([each, { toolCallId }]) => toolCallId === given.id && !placed.has(each)) ?? [];
      if (at !== undefined) placed.add(at);
      const result = answer ?? { content: "Error: the call was not made.", isError: true };
      results.push({ ...result, role: "tool", toolCallId: call.id, name: call.name, content: filled(result.content) });
      return call;
    });
    return [{ ...message, content, toolCalls }, ...results];
  });
}

/** For a provider whose tools can only give text: their files follow the turn's last result, as the user's. */
export function withToolFilesAsUsers(messages: readonly ChatMessage[]): ChatMessage[] {
  let waiting: ContentPart[] = [];
  return messages.flatMap((message, index): ChatMessage[] => {
    if (message.role !== "tool") return [message];
    const files = attachmentsOf(message);
    if (files.length > 0)
      waiting.push({ type: "text", text: `From the call ${message.toolCallId} of ${message.name}:` }, ...files);
    const content = [textOf(message), files.length > 0 && "Its files are in the next message."]
      .filter(Boolean)
      .join("\n");
    if (waiting.length === 0 || messages[index + 1]?.role === "tool") return [{ ...message, content }];
    const users: ChatMessage = { role: "user", content: waiting };
    waiting = [];
    return [{ ...message, content }, users];
  });
}

/** Mistral's models, whoever serves them: Ministral, Devstral, Pixtral and the rest. */
export const isMistrals = (model: string): boolean => /[a-z]stral|[mp]ixtral/i.test(model);

/** Mistral's models let only the assistant speak after a tool. */
export const withAssistantAfterTools = (messages: readonly ChatMessage[]): ChatMessage[] =>
  messages.flatMap((message, index): ChatMessage[] =>
    message.role === "user" && messages[index - 1]?.role === "tool"
      ? [{ role: "assistant", content: "Go on." }, message]
      : [message],
  );

/** For a provider that takes earlier calls and their results only while it is offered tools. */
export const withCallsInWords = (messages: readonly ChatMessage[]): ChatMessage[] =>
  messages.map((message): ChatMessage => {
    if (message.role === "tool") return asUsers(message);
    if (message.role !== "assistant" || !message.toolCalls?.length) return message;
    const calls = message.toolCalls.map(({ name, arguments: json }) => `I called ${name} with ${json}.`);
    return { role: "assistant", content: [message.content, ...calls].filter(Boolean).join("\n") };
  });
