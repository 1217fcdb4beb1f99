import { setTimeout as delay } from "node:timers/promises";
import {
  type Approval,
  type ConversationMessage,
  entriesOfFailed,
  keptEntries,
  type Memory,
  PROGRESS_EVENT,
  readTranscript,
  toMessage,
  type TurnProgress,
} from "#actors/agents";
import { isPlain, type JsonSchema, quote, storage, TroupeError } from "#core";
import { backoffMs } from "#io";
import { type InboxView, readCommitted, readInbox, type Run, type RunEvent, type Session } from "#runtime";

/** A conversation that has had no message has no run to watch, so a follower looks for it this often. */
const LOOKS = { firstMs: 10, longestMs: 250 };

export interface FailedTurn {
  turn: string;
  /** What the user sent, which for a regeneration is nothing. */
  messages: ConversationMessage[];
}

export interface Asked {
  questionId: string;
  question: unknown;
  problem?: string;
  schema?: JsonSchema;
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
    const { questionId, problem, schema } = wait;
    return { questionId, question: questions.find(({ id }) => id === questionId)?.question, problem, schema };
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

  /** Throws unless the run is a conversation, as far as its state tells. */
  async stored() {
    const committed = await readCommitted(this.session, this.run.id);
    // This throws if there is no such run.
    if (!committed) await this.run.status();
    const saved = committed?.saved ?? { messages: [] };
    const isMemory =
      isPlain(saved) && Array.isArray(saved.messages) && saved.messages.every((each) => isPlain(each) && each.role);
    if (committed && isMemory) return { ...committed, memory: committed.saved as Memory | undefined };
    throw new TroupeError("INVALID_ARGUMENT", `Run ${quote(this.run.id)} is no conversation of a keyed agent.`);
  }

  /** The messages of the turns that have ended, from the last backwards. */
  async *committed(): AsyncGenerator<ConversationMessage, void> {
    const { saved, failed = [], createdAt } = (await readCommitted(this.session, this.run.id)) ?? {};
    const earlier = readTranscript(this.session.env.services.get(storage), saved as Memory | undefined);
    for (const entries of [entriesOfFailed(failed).reverse(), earlier])
      for await (const entry of entries) if (!entry.standIn) yield toMessage(entry, createdAt);
  }

  /** The messages of one turn that has ended, in order. */
  async messagesOf(turn: string): Promise<ConversationMessage[]> {
    const found: ConversationMessage[] = [];
    for await (const message of this.committed()) {
      if (message.turn === turn) found.unshift(message);
      else if (found.length > 0) break;
    }
    return found;
  }

  /** The turns that have failed since the last one that did not. */
  async failedLast(): Promise<FailedTurn[]> {
    const { failed = [] } = (await readCommitted(this.session, this.run.id)) ?? {};
    return failed.map((each) => {
      const sent = entriesOfFailed([each]).filter(({ role }) => role === "user");
      return { turn: each.id, messages: sent.map((entry) => toMessage(entry)) };
    });
  }

  /** The whole messages that a turn under way has told of. */
  async toldOf(turn: InboxView["pending"][number]): Promise<ConversationMessage[]> {
    return keptEntries(await turn.kept()).map((entry) => toMessage(entry));
  }
}
