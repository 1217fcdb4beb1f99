import { hasCode, type Position, quote, type RunState, storageKey, TroupeError } from "#core";
import type { Environment } from "../environment.ts";
import { untilNoBackup } from "../store/backup-hold.ts";
import type { Erasure } from "../store/records.ts";
import { emptyCursor } from "../store/run-store.ts";
import { bidFarewell, refuseQueued } from "./farewell.ts";
import { forAll, remainsOf } from "./remains.ts";

/**
 * All that follows an erased run's tombstone. Whoever finds one does this, so several may at once, and each may stop at
 * any point. The journal goes last, since it is what keeps the id from being used again.
 */

/** So many runs' states are in memory together. */
const BATCH = 256;

interface Buried extends Erasure {
  run: string;
  position: Position;
  after?: Position;
  /** Its last state, unless its history has gone or is damaged. */
  last: RunState | undefined;
}

export const neededBy = (id: string, fork: string): TroupeError =>
  new TroupeError(
    "RUN_IN_USE",
    `The fork ${quote(fork)} needs run ${quote(id)}. Erase that fork first, or both together.`,
  );

export function unlessUnreadable(error: unknown): undefined {
  if (!hasCode(error, "STORE_CORRUPT") && !hasCode(error, "RUN_PRUNED")) throw error;
}

async function findTombstone({ store }: Environment, run: string): Promise<Buried | undefined> {
  const cursor = await store.load(run).catch(unlessUnreadable);
  const erased = cursor ? cursor.erased && { ...cursor.erased, position: cursor.position } : await store.erasureOf(run);
  return erased && { last: undefined, ...erased, run };
}

/** A pin that is listed while its fork's tombstone stands is not that of a later fork with the same id. */
async function unpin({ backend, store }: Environment, forks: Buried[]): Promise<void> {
  for (const parent of new Set(forks.flatMap(({ last }) => last?.forkedFrom ?? []))) {
    const pins = await store.pins.byFork(storageKey(parent));
    await forAll(forks, async ({ run, position }) => {
      if (!pins.has(run) || (await backend.journal.end(run)) !== position) return;
      for (const key of pins.get(run) ?? []) await store.pins.remove(storageKey(parent), key);
    });
  }
}

async function remove(env: Environment, buried: Buried[]): Promise<void> {
  const { backend, feed, store } = env;
  await bidFarewell(
    env,
    buried.flatMap(({ last }) => last ?? []),
  );
  await untilNoBackup(backend);
  await unpin(env, buried);
  for (const expired of [false, true]) {
    const [group, overwrite] = [buried.filter((each) => Boolean(each.expired) === expired), !expired];
    if (group.length === 0) continue;
    // Readers must not find records whose large values have gone.
    await forAll(group, ({ run, position, after = position - 1 }) =>
      backend.journal.trim(run, after + 1, { overwrite }),
    );
    const remains = group.map(({ run, position, last, keepsCommands }) => ({
      ...remainsOf(run, position, last),
      keepsCommands,
    }));
    await backend.sweep(remains, { overwrite, onDiscard: (command) => refuseQueued(env, command) });
    // The index must have seen each tombstone, since it cannot tell that a journal has gone.
    await store.index.refresh();
    await forAll(group, ({ run, position }) => backend.journal.remove(run, position, { overwrite }));
  }
  await store.index.refresh(buried.map(({ run }) => run));
  for (const { run } of buried) feed.tellAll(run, { type: "status" });
}

/** Passes over a run that has no such tombstone. Gives those that must stay for now, each with the fork that needs it. */
export async function finishErasing(env: Environment, runs: readonly string[]): Promise<Map<string, string>> {
  const needed = new Map<string, string>();
  for (let first = 0; first < runs.length; first += BATCH) {
    const free: Buried[] = [];
    await forAll(runs.slice(first, first + BATCH), async (run) => {
      const buried = await findTombstone(env, run);
      const fork = buried && (await env.store.pins.forkThatNeeds(run, "anything"));
      if (fork !== undefined) needed.set(run, fork);
      else if (buried) free.push(buried);
    });
    if (free.length > 0) await remove(env, free);
  }
  // Those that went may have been the forks.
  return needed.size > 0 && needed.size < runs.length ? finishErasing(env, [...needed.keys()]) : needed;
}

/** For one who wants to make a run of this id: the run that has it, if any. One that is being erased is finished first. */
export async function loadOrFree(env: Environment, id: string): Promise<RunState | undefined> {
  const run = storageKey(id);
  const { state, erased } = await env.store.load(run);
  const fork = erased && (await finishErasing(env, [run])).get(run);
  if (fork !== undefined) throw neededBy(id, fork);
  return state;
}

/**
 * Removes what was stored for a run after it was erased, by one who had not yet heard. The tombstone proves that there
 * is no such run, and keeps a new one out meanwhile. Gives false if there is one. Queued commands stay, as they may be for the next.
 */
export async function eraseLeftovers(env: Environment, run: string): Promise<boolean> {
  if (!(await env.store.markErased(run, emptyCursor(), { keepsCommands: true }))) return false;
  await finishErasing(env, [run]);
  return true;
}

/** The same, but only if the run has gone and has left large values or receipts. */
export async function eraseStrays(env: Environment, run: string): Promise<void> {
  const { backend, store } = env;
  if ((await backend.journal.end(run)) > 0) {
    if (!(await store.erasureOf(run))) return;
    await finishErasing(env, [run]);
  }
  const hasReceipts = async () => !(await backend.receipts.list(run)[Symbol.asyncIterator]().next()).done;
  if ((await backend.blobs.list(run)).length === 0 && !(await hasReceipts())) return;
  if (await eraseLeftovers(env, run)) await backend.wipe?.();
}
