import { ACTOR_PREFIX, awaitedActors, type Change, fault, isKeyedChart, quote, type RunState, storageKey } from "#core";
import type { RunStore } from "../store/run-store.ts";

/**
 * Finds a message that this keyed actor will never get to, because the current handler is waiting, directly or not,
 * for the actor that awaits it. Whoever closes such a cycle has just queued a message, and so looks here.
 */
export async function findDeadlock(store: RunStore, state: RunState): Promise<Change | undefined> {
  const queued = new Map<string, number>();
  for (const { id, phase, delivery } of state.tasks.values()) {
    if (phase === "queued" && delivery?.replyTo?.run.startsWith(ACTOR_PREFIX)) queued.set(delivery.id, id);
  }
  if (queued.size === 0) return undefined;

  const waiting = new Map([[state.id, state]]);
  for (const waiter of waiting.values()) {
    // It goes on taking messages while it waits.
    if (isKeyedChart(waiter)) continue;
    for (const { actor, message } of [...awaitedActors(waiter)]) {
      const task = queued.get(message);
      if (task !== undefined) {
        const problem = `${quote(state.id)} and ${quote(waiter.id)} each take one message at a time, and are waiting for each other.`;
        return { type: "deadlocked", task, error: fault("DEADLOCK", problem) };
      }
      const other = waiting.has(actor) ? undefined : (await store.load(storageKey(actor))).state;
      // Otherwise its reply is on its way.
      if (other?.inbox?.pending.has(message)) waiting.set(actor, other);
    }
  }
  return undefined;
}
