// A turn as the AI SDK's UI message stream.
import type { Part } from "../draft.ts";
import { toJson } from "../http.ts";
import { approvalId, type MessageOf, type Position } from "../turns.ts";
import type { Update } from "../updates.ts";
import { errorTextOf, replyIdOf } from "./messages.ts";

/**
 * `ai` 7 drops the step's parts. `ai` 6 has no way to take text back, and a request does not say which of them sent it.
 * It ends the response at a chunk that it does not know, with an error that quotes the chunk, so no word is doubled.
 */
const RESET_STEP = { type: "reset-step", reason: "The reply began again. Call resumeStream() to replace it." };

/** `providerExecuted` tells the client that the tool is not its own to run. */
const input = (toolCallId: string, toolName: string, args: unknown) => ({
  type: "tool-input-available",
  toolCallId,
  toolName,
  input: args ?? null,
  providerExecuted: true,
});

class Writer {
  /** The model's message whose step is open. */
  #step: string | undefined;
  #part: { type: Part; id: string } | undefined;
  #parts = 0;
  #calls: NonNullable<MessageOf<"assistant">["toolCalls"]> = [];

  constructor(private readonly position: Position) {
    this.#step = position.after;
  }

  *write(update: Update): Generator<object, void, void> {
    switch (update.type) {
      case "delta":
        yield* this.#enter(update.messageId);
        if (this.#part?.type !== update.part) {
          yield* this.#endPart();
          this.#part = { type: update.part, id: String(this.#parts++) };
          yield { type: `${update.part}-start`, id: this.#part.id };
        }
        return yield { type: `${update.part}-delta`, id: this.#part.id, delta: update.delta };
      case "retract":
        this.#part = undefined;
        return yield RESET_STEP;
      case "reply": {
        yield* this.#enter(update.message.id);
        yield* this.#endPart();
        this.#calls = update.message.toolCalls ?? [];
        // `useChat` sends an approval's answer only when no other call of the step is open, so one of several calls is
        // shown once it has a result or a question.
        const [call, another] = this.#calls;
        if (call && !another && !update.known) yield input(call.id, call.name, call.args);
        return;
      }
      case "result":
        return yield* this.#result(update.message);
      case "question":
        return yield { type: "data-waiting", data: { questionId: update.id }, transient: true };
      case "pause":
        // An agent that serves as a tool asks while its own call is open, so its approval needs a step of its own.
        if (update.approvals.some(({ toolCallId }) => this.#isInner(toolCallId))) {
          yield* this.#endStep();
          yield { type: "start-step" };
        }
        for (const { id, toolCallId, tool, args } of update.approvals) {
          yield input(toolCallId, tool, args);
          yield { type: "tool-approval-request", approvalId: id, toolCallId };
        }
        yield* this.#endStep();
        return yield { type: "finish", finishReason: "tool-calls" };
      case "end":
        yield* this.#endStep();
        return yield {
          type: "finish",
          finishReason: "stop",
          ...(update.stopped && { messageMetadata: { stopped: true } }),
        };
      case "error":
        yield* this.#endPart();
        // The client makes its error's message of this, as it does of a refusal's body.
        return yield { type: "error", errorText: toJson({ error: { code: update.code, message: update.message } }) };
    }
  }

  *#result(message: MessageOf<"tool">): Generator<object, void, void> {
    const { toolCallId, editedArgs, denied, isError, result } = message;
    const call = this.#calls.find(({ id }) => id === toolCallId);
    if (!call) return;
    const { after, answered = [] } = this.position;
    const isAStepBack = this.#step === after && this.#calls.length === 1 && answered.some((id) => this.#isInner(id));
    if (!isAStepBack) yield input(toolCallId, call.name, editedArgs ?? call.args);
    if (denied) {
      // A denied part must have its approval, which a reader who did not answer it lacks.
      const answeredIt = this.#step === after && answered.includes(toolCallId);
      if (!answeredIt)
        yield { type: "tool-approval-request", approvalId: approvalId(this.#step ?? "", toolCallId), toolCallId };
      yield { type: "tool-output-denied", toolCallId };
    } else if (isError) yield { type: "tool-output-error", toolCallId, errorText: errorTextOf(message) };
    else yield { type: "tool-output-available", toolCallId, output: result ?? null };
  }

  #isInner(toolCallId: string): boolean {
    return !this.#calls.some(({ id }) => id === toolCallId);
  }

  *#enter(messageId: string): Generator<object, void, void> {
    if (this.#step === messageId) return;
    yield* this.#endStep();
    this.#step = messageId;
    yield { type: "start-step" };
  }

  *#endPart(): Generator<object, void, void> {
    if (this.#part) yield { type: `${this.#part.type}-end`, id: this.#part.id };
    this.#part = undefined;
  }

  *#endStep(): Generator<object, void, void> {
    yield* this.#endPart();
    if (this.#step !== undefined) yield { type: "finish-step" };
  }
}

export async function* chunksOf(
  position: Position,
  updates: AsyncIterable<Update>,
): AsyncGenerator<object | "[DONE]", void, void> {
  const writer = new Writer(position);
  yield { type: "start", messageId: replyIdOf(position.turn) };
  for await (const update of updates) yield* writer.write(update);
  yield "[DONE]";
}
