// The transcript as the AI SDK's UI messages, where all that answers a user's message is one message of many steps.
import type { Approval, ContentPart, ConversationMessage } from "#troupe";
import { mediaTypeOf, urlOf } from "../content.ts";
import { approvalId, type MessageOf } from "../turns.ts";

interface UiMessage {
  id: string;
  role: "user" | "assistant";
  metadata: { at: number; stopped?: true; failed?: true; queued?: true };
  parts: object[];
}

/** A resumed stream replaces the message that has its id. */
export const replyIdOf = (turn: string): string => `${turn}:reply`;

export const errorTextOf = ({ content }: MessageOf<"tool">): string =>
  typeof content === "string" ? content.replace(/^Error: /, "") : "The tool failed.";

function userPart(part: ContentPart): object {
  if (part.type === "text") return part;
  return {
    type: "file",
    mediaType: mediaTypeOf(part),
    url: urlOf(part),
    ...("filename" in part && { filename: part.filename }),
  };
}

function outcomeOf(result: MessageOf<"tool">, id: string): object {
  if (result.denied) return { state: "output-denied", approval: { id, approved: false } };
  if (result.isError) return { state: "output-error", errorText: errorTextOf(result) };
  return { state: "output-available", output: result.result ?? null };
}

function stepOf(message: MessageOf<"assistant">, results: MessageOf<"tool">[], open: Approval[]): object[] {
  const { reasoning, content, toolCalls = [] } = message;
  const toolPart = (toolCallId: string, name: string, input: unknown, state: object) => ({
    type: `tool-${name}`,
    toolCallId,
    input,
    providerExecuted: true,
    ...state,
  });
  // As in the stream, the approval of an agent that serves as a tool has a step of its own, after the call of that agent.
  const isInner = open.some(({ toolCallId }) => !toolCalls.some(({ id }) => id === toolCallId));
  const made = toolCalls.flatMap(({ id, name, args }) => {
    const result = results.find(({ toolCallId }) => toolCallId === id);
    if (result) return toolPart(id, name, result.editedArgs ?? args, outcomeOf(result, approvalId(message.id, id)));
    return isInner && toolCalls.length === 1 ? toolPart(id, name, args, { state: "input-available" }) : [];
  });
  const asked = open.map(({ toolCallId, tool, args }) =>
    toolPart(toolCallId, tool, args, {
      state: "approval-requested",
      approval: { id: approvalId(message.id, toolCallId) },
    }),
  );
  return [
    { type: "step-start" },
    ...(reasoning ? [{ type: "reasoning", text: reasoning, state: "done" }] : []),
    ...(content ? [{ type: "text", text: content, state: "done" }] : []),
    ...made,
    ...(isInner ? [{ type: "step-start" }] : []),
    ...asked,
  ];
}

/** The tools' messages that directly follow this one. */
function resultsAfter(messages: ConversationMessage[], index: number): MessageOf<"tool">[] {
  const results: MessageOf<"tool">[] = [];
  for (let next = messages[++index]; next?.role === "tool"; next = messages[++index]) results.push(next);
  return results;
}

/** A reply that is being written is left to the resumed stream. One that waits for an approval is shown. */
export function uiMessagesOf(
  messages: ConversationMessage[],
  status: { turn?: string; queued: string[]; approvals: Approval[] },
): UiMessage[] {
  const shown: UiMessage[] = [];
  const waiting = messages.findLast(({ role, turn }) => role === "assistant" && turn === status.turn);
  for (const [index, message] of messages.entries()) {
    const { id, at, turn } = message;
    if (message.role === "user") {
      const { content, failed } = message;
      const marks = { ...(failed && { failed }), ...(status.queued.includes(turn) && { queued: true as const }) };
      const parts = typeof content === "string" ? [{ type: "text", text: content }] : content.map(userPart);
      shown.push({ id, role: "user", metadata: { at, ...marks }, parts });
    }
    if (message.role !== "assistant" || (turn === status.turn && status.approvals.length === 0)) continue;
    let reply = shown.at(-1);
    if (reply?.role !== "assistant")
      shown.push((reply = { id: replyIdOf(turn), role: "assistant", metadata: { at }, parts: [] }));
    reply.parts.push(...stepOf(message, resultsAfter(messages, index), message === waiting ? status.approvals : []));
    if (message.stopped) reply.metadata.stopped = true;
  }
  return shown;
}
