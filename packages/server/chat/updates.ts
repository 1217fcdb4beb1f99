import type { Approval } from "#troupe";
import { Draft, type DraftUpdate } from "./draft.ts";
import { approvalId, type Chat, type MessageOf, type Position } from "./turns.ts";

/** What either protocol tells a reader. The last is `pause`, `end` or `error`. */
export type Update =
  | DraftUpdate
  /** A message of the model's is whole. If `known`, the reader has it, and only its tools' results follow. */
  | { type: "reply"; message: MessageOf<"assistant">; known: boolean }
  | { type: "result"; message: MessageOf<"tool"> }
  /** The turn waits for an answer that is not this reader's to give. */
  | { type: "question"; id: string }
  | { type: "pause"; approvals: (Approval & { id: string })[] }
  | { type: "end"; stopped: boolean }
  | { type: "error"; code: string; message: string };

/** The cause may name the server's addresses, files or limits, so a client hears it only if its own message was at fault. */
function failure({ code = "UNEXPECTED", message = "" } = {}): Update {
  return { type: "error", code, message: code === "INVALID_INPUT" ? message : "The reply could not be made." };
}

/** Follows a turn until it ends or waits for an approval, which both protocols take as the end of a response. */
export async function* updatesOf(
  chat: Chat,
  position: Position,
  signal: AbortSignal,
): AsyncGenerator<Update, void, void> {
  const { turn, after, answered = [] } = position;
  let isBehind = after !== undefined;
  let draft: Draft | undefined;
  let replyId = "";
  const draftOf = (id: string) => (draft = draft?.messageId === id ? draft : new Draft(id));

  for await (const event of chat.events({ turn, signal })) {
    // Its reader should not have to wait for the reply that is ahead of it.
    if (event.type === "stopping") return yield { type: "end", stopped: true };
    if (event.type === "end") {
      yield event.status === "failed" ? failure(event.error) : { type: "end", stopped: event.status === "stopped" };
      return;
    }
    if (event.type === "message" && event.message.role === "assistant") {
      const { message } = event;
      replyId = message.id;
      if (!isBehind) yield* draftOf(message.id).end();
      if (!isBehind || message.id === after) yield { type: "reply", message, known: isBehind };
      if (message.id === after) isBehind = false;
    }
    if (isBehind) continue;

    if (event.type === "text" || event.type === "reasoning")
      yield* draftOf(event.messageId).write(event.type, event.delta);
    else if (event.type === "reset") draftOf(event.messageId).reset(event.part);
    else if (event.type === "message" && event.message.role === "tool")
      yield { type: "result", message: event.message };
    else if (event.type === "question") {
      // Its content stays on the server: that of a review is the very reply that may be withheld.
      const { questions = [] } = await chat.run.status();
      if (questions.some(({ id }) => id === event.id)) yield { type: "question", id: event.id };
    } else if (event.type === "approval") {
      // Whoever joins late also hears of approvals that have been answered.
      const status = await chat.status();
      const isAnswered = ({ toolCallId, problem }: Approval) =>
        replyId === after && answered.includes(toolCallId) && !problem;
      const open = status.turn === turn ? status.approvals.filter((approval) => !isAnswered(approval)) : [];
      if (!open.some(({ toolCallId }) => toolCallId === event.toolCallId)) continue;
      // The open call may be a later reply's, with the same id.
      if ((await chat.messages()).findLast(({ role }) => role === "assistant")?.id !== replyId) continue;
      yield { type: "pause", approvals: open.map((each) => ({ ...each, id: approvalId(replyId, each.toolCallId) })) };
      return;
    }
  }
  // The conversation's run was cancelled. A response that just ended would pass for a whole reply.
  if (!signal.aborted) yield failure({ code: "RUN_ENDED" });
}
