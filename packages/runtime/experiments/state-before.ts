import { type Entry, quote, type RunState, storageKey, TroupeError } from "#core";
import { requireRun, type RunStore } from "../store/run-store.ts";

/** A run just before the entry that made one of its events. The first entry has no state before it. */
export interface StateBefore {
  before: RunState | undefined;
  entry: Entry;
}

export async function stateBefore(store: RunStore, id: string, seq: number): Promise<StateBefore> {
  const run = storageKey(id);
  const wanted = Number.isInteger(seq) && seq >= 1 ? seq : Infinity;
  let found: { entries: number | undefined; entry: Entry } | undefined;
  const reached = await store.load(run, {
    from: wanted,
    until: wanted,
    beforeEntry: (state, entry) => (found = { entries: state?.entries, entry }),
  });

  const state = requireRun(reached.state, id);
  if (state.seq < wanted && !state.pruned) {
    const problem = `Run ${quote(id)} has no such point as ${String(seq)}: choose an event from 1 to ${state.seq}.`;
    throw new TroupeError("INVALID_ARGUMENT", problem);
  }
  if (state.pruned || !found || found.entry.type === "restored") {
    throw new TroupeError("RUN_PRUNED", `That part of the history of run ${quote(id)} has been pruned.`);
  }
  const { entries, entry } = found;
  return { before: entries === undefined ? undefined : (await store.load(run, { entries })).state, entry };
}
