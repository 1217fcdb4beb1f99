import { setTimeout as delay } from "node:timers/promises";
import {
  type Approval,
  type ConversationMessage,
  type Memory,
  PROGRESS_EVENT,
  readTranscript,
  toMessage,
  type TurnProgress,
} from "#actors/agents";
import { hasCode, isPlain, storage } from "#core";
import { backoffMs } from "#io";
import { type InboxView, readInbox, type Run, type RunEvent, type Session } from "#runtime";

/** A conversation that has had no message has no run to watch, so a follower looks for it this often. */
const LOOKS = { firstMs: 10, longestMs: 250 };

const EVENTS_AT_ONCE = 100;

export interface FailedTurn {
  turn: string;
  /** What the user sent, which for a regeneration is nothing. */
  messages: ConversationMessage[];
}

export interface Asked {
  questionId: string;
  question: unknown;
  problem?: string;
}

/** Release 0.1.0 did not name the call in its question, so there the question's id stands in. */
export function toApproval({ questionId, question, problem }: Asked): Approval | undefined {
  if (!isPlain(question) || question.kind !== "approval") return undefined;
  const { toolCallId, tool, args, text } = question;
  const id = typeof toolCallId === "string" ? toolCallId : questionId;
  return { toolCallId: id, tool: String(tool), args, text: String(text), ...(problem && { problem }) };
}

export async function questionsOf(inbox: InboxView | undefined): Promise<Asked[]> {
  const { questions = [], waiting = [] } = (await inbox?.status()) ?? {};
  return waiting.flatMap((wait) => {
    if (wait.kind !== "question") return [];
    const { questionId, problem } = wait;
    return { questionId, question: questions.find(({ id }) => id === questionId)?.question, problem };
  });
}

export const progressIn = (event: RunEvent): TurnProgress | undefined =>
  event.type === "custom" && event.name === PROGRESS_EVENT ? (event.data as TurnProgress) : undefined;

/** Reads what the store has of one conversation. It needs no node. */
export class Reader {
  constructor(
    private readonly session: Session,
    readonly run: Run,
  ) {}

  inbox(): Promise<InboxView | undefined> {
    return readInbox(this.session, this.run.id);
  }

  /** Waits for the conversation's first message. Gives nothing if the signal aborts first. */
  async begun(signal: AbortSignal | undefined): Promise<InboxView | undefined> {
    for (let looks = 0; !signal?.aborted; looks++) {
      const inbox = await this.inbox();
      if (inbox) return inbox;
      await delay(backoffMs(LOOKS, looks));
    }
    return undefined;
  }

  /** The messages of the turns that have ended, from the last backwards. */
  async *committed(inbox: InboxView): AsyncGenerator<ConversationMessage, void> {
    const memory = await this.run.state<Memory>().catch((error: unknown) => {
      if (!hasCode(error, "UNKNOWN_RUN")) throw error;
      return undefined;
    });
    const { createdAt } = await inbox.status();
    for await (const entry of readTranscript(this.session.env.services.get(storage), memory))
      yield toMessage(entry, createdAt);
  }

  /** The messages of one turn that has ended, in order. */
  async messagesOf(inbox: InboxView, turn: string): Promise<ConversationMessage[]> {
    const found: ConversationMessage[] = [];
    for await (const message of this.committed(inbox)) {
      if (message.turn === turn) found.unshift(message);
      else if (found.length > 0) break;
    }
    return found;
  }

  async *#progressBackwards({ seq }: InboxView): AsyncGenerator<TurnProgress, void> {
    for (let last = seq; last > 0; last -= EVENTS_AT_ONCE) {
      const from = Math.max(1, last - EVENTS_AT_ONCE + 1);
      const events = (await this.run.history({ from, limit: last - from + 1 })).filter((event) => event.seq <= last);
      // The rest has been pruned.
      if (events.length === 0) return;
      yield* events.flatMap((event) => progressIn(event) ?? []).reverse();
    }
  }

  /** A turn that fails commits no state, so only the run's history knows of it. */
  async failedLast(inbox: InboxView): Promise<FailedTurn[]> {
    const failed: FailedTurn[] = [];
    for await (const { turn, message } of this.#progressBackwards(inbox)) {
      if (failed[0]?.turn !== turn) {
        if (!(await inbox.outcomeOf(turn))?.error) break;
        failed.unshift({ turn, messages: [] });
      }
      const messages = failed[0]?.messages ?? [];
      // Another attempt of the turn tells of a message again.
      if (message?.role === "user" && !messages.some(({ id }) => id === message.id)) messages.unshift(message);
    }
    return failed;
  }

  /** The whole messages that a turn under way has told of. */
  async toldOf({ id, seq }: InboxView["pending"][number]): Promise<ConversationMessage[]> {
    const told = (await this.run.history({ from: seq })).map(progressIn);
    const messages = told.flatMap((progress) => (progress?.turn === id && progress.message) || []);
    // Another attempt of the turn tells of them again.
    return [...new Map(messages.map((message) => [message.id, message])).values()];
  }
}
