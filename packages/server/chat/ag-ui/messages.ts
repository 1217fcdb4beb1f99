// The transcript as AG-UI's messages.
import type { ContentPart, ConversationMessage } from "#troupe";
import { mediaTypeOf, urlOf } from "../content.ts";
import { toJson } from "../http.ts";

/** Reasoning is a message of its own, before the one that it led to. */
export const reasoningIdOf = (messageId: string): string => `${messageId}:reasoning`;

function partOf(part: ContentPart): object {
  if (part.type === "text") return part;
  const [url, mimeType] = [urlOf(part), mediaTypeOf(part)];
  const [header] = /^data:[^,]*;base64,/.exec(url) ?? [];
  return {
    type: /^(image|audio|video)\//.exec(mimeType)?.[1] ?? "document",
    source: { type: header ? "data" : "url", value: url.slice(header?.length), mimeType },
    ...("filename" in part && { metadata: { filename: part.filename } }),
  };
}

export const contentFor = (content: string | ContentPart[]): string | object[] =>
  typeof content === "string" ? content : content.map(partOf);

export function agUiMessagesOf(messages: ConversationMessage[]): object[] {
  return messages.flatMap((message, index): object[] => {
    const common = { id: message.id, role: message.role, content: contentFor(message.content) };
    if (message.role === "user") return [common];
    if (message.role === "tool") return [{ ...common, toolCallId: message.toolCallId }];
    const results = messages
      .slice(index + 1, index + 1 + (message.toolCalls?.length ?? 0))
      .filter((each) => each.role === "tool");
    const toolCalls = message.toolCalls?.map(({ id, name, args }) => {
      const edited = results.find(({ toolCallId }) => toolCallId === id)?.editedArgs;
      return { id, type: "function", function: { name, arguments: toJson(edited ?? args) } };
    });
    const reasoning = { id: reasoningIdOf(message.id), role: "reasoning", content: message.reasoning };
    return [...(message.reasoning ? [reasoning] : []), { ...common, toolCalls }];
  });
}
