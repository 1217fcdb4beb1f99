import { findOutcomes } from "../store/outcomes.ts";
import { currentMessage, type ErrorInfo, failedMessagesOf, outcomeOf, ROOT_SCOPE, storageKey } from "#core";
import { stateOfActor } from "../store/compaction.ts";
import { findReceipt } from "../store/receipts.ts";
import { rereading } from "../store/rereading.ts";
import { type RunResult, toResult } from "./results.ts";
import type { Session } from "./session.ts";

/** A keyed actor's messages at one moment. */
export interface InboxView {
  seq: number;
  /** Those that it has and has not finished, in order. `seq` is that of the receipt, which format 1 did not keep. */
  pending: {
    id: string;
    seq?: number;
    sentAt: number;
    isCurrent: boolean;
    isInterrupted: boolean;
    value(): Promise<unknown>;
    /** The data of the events that its handler has kept so far. */
    kept(): Promise<unknown[]>;
  }[];
  status(): Promise<RunResult>;
  /** Nothing, unless the message has been handled. */
  outcomeOf(id: string): Promise<{ error?: ErrorInfo; result?: unknown } | undefined>;
}

/** A keyed actor's state, and the messages that have failed since it was committed, as of one moment. */
export function readCommitted({ env: { store, backend } }: Session, actorId: string) {
  return rereading(async () => {
    const { state } = await store.load(storageKey(actorId));
    if (!state?.inbox) return undefined;
    const actor = state.scopes.get(ROOT_SCOPE)?.actors.get(state.shape.start);
    const failed = failedMessagesOf(state).map(async ({ id, code, kept }) => ({
      id,
      code,
      kept: (await store.valueOf(kept)) as unknown[],
    }));
    return {
      createdAt: state.createdAt,
      failed: await Promise.all(failed),
      saved: actor && (await stateOfActor(backend.blobs, actor)),
    };
  });
}

/** Gives nothing if the actor has never had a message. */
export async function readInbox(session: Session, actorId: string): Promise<InboxView | undefined> {
  session.checkOpen();
  const { store, backend } = session.env;
  const { state } = await store.load(storageKey(actorId));
  if (!state?.inbox) return undefined;
  const current = currentMessage(state);
  const pending = [...state.tasks.values()].flatMap((task) => {
    const { delivery, message, sentAt = state.createdAt } = task;
    if (!delivery || !message) return [];
    const value = () => store.valueOf(message.value);
    const kept = () => store.valueOf(task.log?.kept ?? []) as Promise<unknown[]>;
    const flags = { isCurrent: task === current, isInterrupted: task.interrupted === true };
    return { id: delivery.id, seq: delivery.seq, sentAt, ...flags, value, kept };
  });
  return {
    seq: state.seq,
    pending,
    status: () => toResult(store, state),
    async outcomeOf(id) {
      if (state.inbox?.pending.has(id)) return undefined;
      const outcome =
        (await findOutcomes(backend, state, [id])).get(id) ??
        outcomeOf(state, id) ??
        (await findReceipt(backend, state, { kind: "message", id }))?.outcome;
      return outcome && { error: outcome.error, result: outcome.result && (await store.valueOf(outcome.result)) };
    },
  };
}
