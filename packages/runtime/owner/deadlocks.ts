import { awaitedActors, type Change, fault, quote, type RunState, storageKey } from "#core";
import type { RunStore } from "../store/run-store.ts";

const awaitedBy = (state: RunState) => [...awaitedActors(state)].map(({ actor }) => actor);

/**
 * Finds a message that this keyed actor will never get to, because its sender is among the actors that the current
 * handler is waiting for, directly or not. Whoever closes such a cycle has just queued a message, and so looks here.
 */
export async function findDeadlock(store: RunStore, state: RunState): Promise<Change | undefined> {
  const queued = [...state.tasks.values()].filter(
    ({ phase, delivery }) => phase === "queued" && delivery?.chain?.length,
  );
  if (queued.length === 0) return undefined;

  const reached = new Set(awaitedBy(state));
  for (const actor of reached) {
    const stuck = queued.find(({ delivery }) => delivery?.chain?.includes(actor));
    if (stuck) {
      const problem = `${quote(state.id)} and ${quote(actor)} each take one message at a time, and are waiting for each other.`;
      return { type: "deadlocked", task: stuck.id, error: fault("DEADLOCK", problem) };
    }
    const other = actor === state.id ? undefined : (await store.load(storageKey(actor))).state;
    for (const next of other ? awaitedBy(other) : []) reached.add(next);
  }
  return undefined;
}
