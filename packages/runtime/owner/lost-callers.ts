import { awaitedGrant, type Command, fault, messageIdOf, quote, type RunState, storageKey } from "#core";
import { newCommand } from "../cluster/commands.ts";
import type { RunStore } from "../store/run-store.ts";

/** A caller that has ended, been erased or given up the task that called, grants nothing more. This gives the refusal in its place. */
export async function refusalForLostCaller(store: RunStore, actor: RunState): Promise<Command | undefined> {
  const awaited = awaitedGrant(actor);
  const { state } = awaited ? await store.load(storageKey(awaited.run)) : {};
  if (!awaited) return undefined;
  const task = state?.tasks.get(awaited.caller.task);
  if (state && task && messageIdOf(state, task, awaited.caller) === awaited.message) return undefined;
  const problem = `${quote(actor.id)} spends from the budget of run ${quote(awaited.run)}, which no longer waits for it.`;
  return newCommand({ type: "reserved", id: awaited.id, error: fault("BUDGET_EXCEEDED", problem) });
}
