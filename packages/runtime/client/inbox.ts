import { currentMessage, type ErrorInfo, outcomeOf, storageKey } from "#core";
import { findOutcomes } from "../store/outcomes.ts";
import { findReceipt } from "../store/receipts.ts";
import { type RunResult, toResult } from "./results.ts";
import type { Session } from "./session.ts";

/** A keyed actor's messages at one moment. */
export interface InboxView {
  seq: number;
  /** Those that it has and has not finished, in order. `seq` is that of the receipt, which format 1 did not keep. */
  pending: { id: string; seq?: number; sentAt: number; isCurrent: boolean; value(): Promise<unknown> }[];
  status(): Promise<RunResult>;
  /** Nothing, unless the message has been handled. */
  outcomeOf(id: string): Promise<{ error?: ErrorInfo; result?: unknown } | undefined>;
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
    return { id: delivery.id, seq: delivery.seq, sentAt, isCurrent: task === current, value };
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
