import { type ConversationEvent, type ConversationMessage, toMessage } from "#actors/agents";
import type { ApprovalAnswer } from "#actors/tools";
import type { TokenEvent } from "#models";
import type { InboxView, RunEvent } from "#runtime";
import { type Asked, progressIn, questionsOf, type Reader, toApproval } from "./reader.ts";

/** Turns the events of a conversation's run into those of its turns. */

type Events = Generator<ConversationEvent, void>;
type Part = "text" | "reasoning";

const PART_OF_EVENT = new Map<string | undefined, Part>([
  ["token", "text"],
  ["reasoning", "reasoning"],
]);
const ENDINGS = new Set<string>(["executor.completed", "executor.failed", "message.dropped"]);

/** What one reader has been told of one turn, so that it is told each thing once. */
class Telling {
  started = false;
  readonly #told = new Set<string>();
  /** By the question's id: its tool call's, if it is an approval. */
  readonly #asked = new Map<string, string | undefined>();
  /** The reply that is being written, and what has been told of it. */
  #draft = { id: "", text: "", reasoning: "" };
  /** Tokens can overtake the stored events that come before them. */
  #early: [Part, TokenEvent][] = [];
  #stopped = false;
  #isStopping = false;

  constructor(readonly turn: string) {}

  *start(): Events {
    if (!this.started) yield { turn: this.turn, type: "start" };
    this.started = true;
  }

  *stopping(): Events {
    if (!this.started && !this.#isStopping) yield { turn: this.turn, type: "stopping" };
    this.#isStopping = true;
  }

  *#write(part: Part, delta: string, restarts: boolean): Events {
    const [{ turn }, draft] = [this, this.#draft];
    if (restarts && draft[part]) yield { turn, type: "reset", messageId: draft.id, part };
    draft[part] = restarts ? delta : draft[part] + delta;
    if (delta) yield { turn, type: part, messageId: draft.id, delta };
  }

  *#token(part: Part, token: TokenEvent): Events {
    const { messageId, delta, restart = false } = token;
    if (!messageId?.startsWith(`${this.turn}/`) || this.#told.has(messageId)) return;
    if (messageId === this.#draft.id) yield* this.#write(part, delta, restart);
    else this.#early.push([part, token]);
  }

  *#begin(id: string): Events {
    if (this.#draft.id !== id) this.#draft = { id, text: "", reasoning: "" };
    for (const [part, token] of this.#early.splice(0)) yield* this.#token(part, token);
  }

  *message(message: ConversationMessage): Events {
    if (this.#told.has(message.id)) return;
    this.#told.add(message.id);
    if (message.role === "assistant") {
      this.#stopped ||= message.stopped === true;
      yield* this.#begin(message.id);
      for (const [part, whole = ""] of [
        ["reasoning", message.reasoning],
        ["text", message.content],
      ] as const) {
        const goesOn = whole.startsWith(this.#draft[part]);
        yield* this.#write(part, goesOn ? whole.slice(this.#draft[part].length) : whole, !goesOn);
      }
    }
    yield { turn: this.turn, type: "message", message };
  }

  *question(asked: Asked): Events {
    const [{ turn }, { questionId, question }] = [this, asked];
    if (this.#asked.has(questionId)) return;
    const approval = toApproval(asked);
    this.#asked.set(questionId, approval?.toolCallId);
    yield approval ? { turn, type: "approval", ...approval } : { turn, type: "question", id: questionId, question };
  }

  *event(event: RunEvent): Events {
    const progress = progressIn(event);
    if (progress?.turn === this.turn) {
      yield* this.start();
      if (progress.entry) yield* this.message(toMessage(progress.entry));
      if (progress.writing) yield* this.#begin(progress.writing);
    } else if (event.type === "live") {
      const part = PART_OF_EVENT.get(event.name);
      if (part) yield* this.#token(part, event.data as TokenEvent);
    } else if (event.type === "question.asked" && this.started) {
      yield* this.question({ questionId: event.questionId ?? "", question: event.data, problem: event.reason });
    } else if (event.type === "question.answered") {
      const [toolCallId, answer] = [this.#asked.get(event.questionId ?? ""), event.data as ApprovalAnswer];
      const verdict = typeof answer === "boolean" ? { approved: answer } : answer;
      if (toolCallId !== undefined) yield { turn: this.turn, type: "answer", toolCallId, ...verdict };
    }
  }

  end({ error, result }: { error?: { code: string; message: string }; result?: unknown }): ConversationEvent {
    const { turn } = this;
    if (error) return { turn, type: "end", status: "failed", error: { code: error.code, message: error.message } };
    return { turn, type: "end", status: this.#stopped ? "stopped" : "done", output: result };
  }
}

/** Tells what the store has, where events cannot: all of a turn that has ended. Gives whether it has. */
async function* catchUp(reader: Reader, inbox: InboxView, telling: Telling, lacksEvents: boolean) {
  const { turn } = telling;
  const outcome = await inbox.outcomeOf(turn);
  if (outcome) {
    yield* telling.start();
    for (const message of await reader.messagesOf(turn)) yield* telling.message(message);
    yield telling.end(outcome);
  } else if (lacksEvents && inbox.pending.some(({ id, isCurrent }) => id === turn && isCurrent)) {
    yield* telling.start();
    for (const asked of await questionsOf(inbox)) yield* telling.question(asked);
  } else if (inbox.pending.some(({ id, isCurrent, isInterrupted }) => id === turn && isInterrupted && !isCurrent)) {
    yield* telling.stopping();
  }
  return outcome !== undefined;
}

/** Where a turn under way began, unless its events have been pruned, or it has told of nothing, as one of 0.1.0 has not. */
async function replayableFrom(reader: Reader, inbox: InboxView, turn: string): Promise<number | undefined> {
  const seq = inbox.pending.find(({ id, isCurrent }) => id === turn && isCurrent)?.seq;
  if (seq === undefined) return undefined;
  const events = await reader.run.history({ from: seq, limit: inbox.seq - seq + 1 });
  return events[0]?.seq === seq && events.some((event) => progressIn(event)?.turn === turn) ? seq : undefined;
}

/** One turn from its start to its end, whether it is yet to come, under way or over. */
export async function* followTurn(
  reader: Reader,
  turn: string,
  signal: AbortSignal | undefined,
): AsyncGenerator<ConversationEvent, void> {
  const inbox = await reader.begun(signal);
  if (!inbox) return;
  const telling = new Telling(turn);
  const began = await replayableFrom(reader, inbox, turn);
  if (yield* catchUp(reader, inbox, telling, began === undefined)) return;

  let seq = began ?? inbox.seq;
  for await (const event of reader.run.events({ from: seq + 1, signal })) {
    const hasGap = event.type !== "live" && event.seq > seq + 1;
    if (event.type !== "live") seq = event.seq;
    yield* telling.event(event);
    const mayBeStopping = !telling.started && event.type.startsWith("message.") && event.name === turn;
    if (!hasGap && !mayBeStopping && !ENDINGS.has(event.type)) continue;
    const now = await reader.inbox();
    if (now && (yield* catchUp(reader, now, telling, hasGap))) return;
  }
}

/** The turns that `first` has at hand, and all later ones. */
export async function* followTurns(
  reader: Reader,
  first: Promise<InboxView | undefined>,
  signal: AbortSignal | undefined,
): AsyncGenerator<ConversationEvent, void> {
  const inbox = await first;
  for (const { id } of inbox?.pending ?? []) yield* followTurn(reader, id, signal);
  if (!inbox && !(await reader.begun(signal))) return;
  for await (const event of reader.run.events({ from: (inbox?.seq ?? 0) + 1, signal }))
    if (event.type === "message.received" && event.name !== undefined) yield* followTurn(reader, event.name, signal);
}
