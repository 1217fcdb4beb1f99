// A turn as AG-UI's events.
import type { ConversationMessage } from "#troupe";
import type { Part } from "../draft.ts";
import { toJson } from "../http.ts";
import { type Chat, type MessageOf, type Position, shownOf } from "../turns.ts";
import { type Update, updatesOf } from "../updates.ts";
import { agUiMessagesOf, contentFor, reasoningIdOf } from "./messages.ts";

export interface AgUiRun {
  threadId: string;
  runId: string;
  /** The ids of the messages that the client holds. */
  held: Set<string>;
  /** Replaces the client's messages before anything else. */
  snapshot?: ConversationMessage[];
  /** The turn to follow, if there is one. */
  position?: Position;
}

const ANSWER_SCHEMA = {
  type: "object",
  properties: { approved: { type: "boolean" }, args: { description: "Edited arguments." }, reason: { type: "string" } },
  required: ["approved"],
};

/** A snapshot drops what it does not hold, so it goes at least as far back as the client's messages. */
export const historyFor = (chat: Chat, held: Set<string>): Promise<ConversationMessage[]> =>
  shownOf(chat, { limit: Math.min(held.size + 100, 10_000) });

class Writer {
  #open: { part: Part; messageId: string } | undefined;
  #reply: MessageOf<"assistant"> | undefined;
  /** The messages that a snapshot has given whole. */
  readonly #given: Set<string>;
  /** The reasoning that the client has a part of, from this response or one that broke off. */
  readonly #begun = new Set<string>();

  constructor(
    private readonly chat: Chat,
    private readonly run: AgUiRun,
  ) {
    this.#given = new Set(run.snapshot?.map(({ id }) => id));
  }

  async *write(update: Update): AsyncGenerator<object, void, void> {
    const { threadId, runId } = this.run;
    if (update.type === "delta") return yield* this.#delta(update.part, update.messageId, update.delta);
    yield* this.#close();
    switch (update.type) {
      case "retract":
        return yield await this.#snapshotBefore(update.messageId);
      case "reply":
        this.#reply = update.message;
        if (!update.known)
          for (const { id, name, args } of update.message.toolCalls ?? []) yield* this.#call(id, name, args);
        return;
      case "result": {
        const { id, toolCallId, name = "", editedArgs, content } = update.message;
        if (this.#given.has(id)) return;
        // A call that is told again gets the new arguments.
        if (editedArgs !== undefined) yield* this.#call(toolCallId, name, editedArgs);
        return yield {
          type: "TOOL_CALL_RESULT",
          messageId: id,
          toolCallId,
          role: "tool",
          content: contentFor(content),
        };
      }
      case "question":
        return yield { type: "CUSTOM", name: "waiting", value: { questionId: update.id } };
      case "pause": {
        const interrupts = update.approvals.map(({ id, toolCallId, text, tool, args, problem }) => ({
          id,
          reason: "tool_call",
          message: text,
          toolCallId,
          responseSchema: ANSWER_SCHEMA,
          metadata: { tool, args, problem },
        }));
        return yield { type: "RUN_FINISHED", threadId, runId, outcome: { type: "interrupt", interrupts } };
      }
      case "end":
        return yield {
          type: "RUN_FINISHED",
          threadId,
          runId,
          outcome: { type: update.stopped ? "cancelled" : "success" },
        };
      case "error":
        return yield { type: "RUN_ERROR", code: update.code, message: update.message };
    }
  }

  async *#delta(part: Part, messageId: string, delta: string): AsyncGenerator<object, void, void> {
    const reasoningId = reasoningIdOf(messageId);
    if (this.#open?.part !== part || this.#open.messageId !== messageId) {
      yield* this.#close();
      this.#open = { part, messageId };
      if (part === "text") yield { type: "TEXT_MESSAGE_START", messageId, role: "assistant" };
      else {
        const isLeftOver = this.run.held.has(reasoningId) && !this.#begun.has(reasoningId);
        this.#begun.add(reasoningId);
        if (isLeftOver) yield await this.#snapshotBefore(messageId);
        yield { type: "REASONING_START", messageId: reasoningId };
        yield { type: "REASONING_MESSAGE_START", messageId: reasoningId, role: "reasoning" };
      }
    }
    if (part === "text") yield { type: "TEXT_MESSAGE_CONTENT", messageId, delta };
    else yield { type: "REASONING_MESSAGE_CONTENT", messageId: reasoningId, delta };
  }

  *#close(): Generator<object, void, void> {
    if (!this.#open) return;
    const { part, messageId } = this.#open;
    this.#open = undefined;
    if (part === "text") return yield { type: "TEXT_MESSAGE_END", messageId };
    yield { type: "REASONING_MESSAGE_END", messageId: reasoningIdOf(messageId) };
    yield { type: "REASONING_END", messageId: reasoningIdOf(messageId) };
  }

  *#call(toolCallId: string, toolCallName: string, args: unknown): Generator<object, void, void> {
    yield { type: "TOOL_CALL_START", toolCallId, toolCallName, parentMessageId: this.#reply?.id };
    yield { type: "TOOL_CALL_ARGS", toolCallId, delta: toJson(args) };
    yield { type: "TOOL_CALL_END", toolCallId };
  }

  /** Takes a message back. The transcript may be ahead of this reader, and a client keeps reasoning that is not named. */
  async #snapshotBefore(messageId: string): Promise<object> {
    const history = await historyFor(this.chat, this.run.held);
    const index = history.findIndex(({ id }) => id === messageId);
    const messages = agUiMessagesOf(index === -1 ? history : history.slice(0, index));
    const id = reasoningIdOf(messageId);
    if (this.#begun.has(id)) messages.push({ id, role: "reasoning", content: "" });
    return { type: "MESSAGES_SNAPSHOT", messages };
  }
}

export async function* eventsOf(chat: Chat, run: AgUiRun, signal: AbortSignal): AsyncGenerator<object, void, void> {
  const { threadId, runId, snapshot, position } = run;
  const writer = new Writer(chat, run);
  yield { type: "RUN_STARTED", threadId, runId };
  if (snapshot) yield { type: "MESSAGES_SNAPSHOT", messages: agUiMessagesOf(snapshot) };
  if (!position) return yield* writer.write({ type: "end", stopped: false });
  for await (const update of updatesOf(chat, position, signal)) yield* writer.write(update);
}
