import {
  type Action,
  advance,
  certain,
  type Entry,
  type Forked,
  hasCode,
  quote,
  type RunState,
  storageKey,
  TroupeError,
} from "#core";
import type { Environment } from "../environment.ts";
import { requireRun } from "../store/run-store.ts";
import { baseOf } from "../store/trimming.ts";
import { Past, stateAfter } from "./past.ts";
import { stateBefore } from "./state-before.ts";

/** Where a fork leaves its parent. */
export interface ForkPoint {
  state: RunState;
  carried: Forked["carried"];
  /** The entries that lead there, if the fork cannot count on reading them from its parent. */
  copied?: Entry[];
}

/** Just before the event `at`; or, if it is given, just after the first `shared` entries. */
export interface Point {
  at: number;
  shared?: number;
}

/** Steps that finished together share an entry. Those before the event `at` belong to the past. */
function carriedFrom(entry: Entry, state: RunState, at: number): Forked["carried"] {
  if (!("task" in entry && "actions" in entry)) return undefined;
  const actions: Action[] = [];
  let { seq } = state;
  for (const action of entry.actions ?? []) {
    if (action.type === "wait" || action.type === "writes" || action.type === "withdraw") break;
    if ((action.type === "step" || action.type === "emit") && ++seq >= at) break;
    actions.push(action);
  }
  return actions.length > 0 ? { task: entry.task, node: entry.node, actions } : undefined;
}

export const pruned = (id: string): TroupeError =>
  new TroupeError("RUN_PRUNED", `That part of the history of run ${quote(id)} has been pruned.`);

async function sharedPoint({ store }: Environment, id: string, { at, shared }: Point): Promise<ForkPoint> {
  if (shared !== undefined) {
    const { state } = await store.load(storageKey(id), { entries: shared });
    if (state?.entries !== shared) throw pruned(id);
    return { state, carried: undefined };
  }
  const { before, entry } = await stateBefore(store, id, at);
  // Nothing has run by the end of the first entry.
  const state = before ?? advance(undefined, entry).state;
  return { state, carried: carriedFrom(entry, state, at) };
}

async function copiedPoint(env: Environment, id: string, at: Point, fork: string): Promise<ForkPoint> {
  const { blobs } = env.backend;
  const shared = await sharedPoint(env, id, at);
  const past = new Past(env.store, fork);
  const reached = await past.read(storageKey(id), shared.state.entries);
  if (!reached || reached.pruned) throw pruned(id);
  const carried = past.adopt(shared.carried);
  for await (const [hash, bytes] of past.largeValues(blobs)) await blobs.put(fork, hash, bytes);
  return { state: certain(stateAfter(past.entries), "past"), carried, copied: past.entries };
}

/** The parent must have been pinned. `fork` is the new run's storage key. */
export async function forkPointOf(env: Environment, id: string, at: Point, fork: string): Promise<ForkPoint> {
  const run = storageKey(id);
  const [latest, base] = await Promise.all([env.store.load(run), env.backend.checkpoints.load(baseOf(run))]);
  const { shape, pruned: isPruned } = requireRun(latest.state, id);
  if (isPruned) throw pruned(id);
  if (shape.keyed) throw new TroupeError("FORK_FORBIDDEN", `Run ${quote(id)} is a keyed actor.`);

  // Sharing would keep an endless run from ever trimming again, and a trim that has begun no longer looks for pins.
  if (!shape.endless && !base) return sharedPoint(env, id, at);
  return copiedPoint(env, id, at, fork).catch((error: unknown) => {
    if (!hasCode(error, "STORE_CORRUPT")) throw error;
    // That trim may have removed a large value while it was being copied. The pin keeps off any later one.
    return copiedPoint(env, id, at, fork);
  });
}
