import {
  ACTOR_PREFIX,
  atLeast,
  checkOptions,
  hasCode,
  hasEnded,
  ignoring,
  type OptionRules,
  quote,
  type Remains,
  type RunState,
  type RunSummary,
  storageKey,
  summarize,
} from "#core";
import type { Environment } from "../environment.ts";
import { FILTER_OPTIONS, matching, type RunFilter } from "../index/filter.ts";
import { untilNoBackup } from "../store/backup-hold.ts";
import { compactActors, freeablePatches } from "../store/compaction.ts";
import { blobsOf } from "../store/large-values.ts";
import type { Cursor } from "../store/run-store.ts";
import { withReserve } from "../store/reserve.ts";
import type { Freeable } from "../store/trimming.ts";
import { eraseOutposts } from "./farewell.ts";
import { forAll, remainsOf } from "./remains.ts";

export interface PruneOptions extends RunFilter {
  /** Only runs in which nothing has happened for this long. Default: 30 days if there is no other filter, and else 0. */
  olderThanMs?: number;
  /** Says what would be done, and does nothing. */
  dryRun?: boolean;
}

const PRUNE_OPTIONS: OptionRules<PruneOptions> = { ...FILTER_OPTIONS, olderThanMs: atLeast(0), dryRun: "boolean" };

/** Lists of run ids. */
export interface PruneReport {
  /** Ended runs, of which only a tombstone is left. */
  removed: string[];
  /** Runs that go on, and have lost the history before a fresh checkpoint. */
  trimmed: string[];
  kept: { id: string; reason: string }[];
}

/** A bare `prune()` must not take the results of runs that have only just ended. */
export const DEFAULT_PRUNE_DAYS = 30;

const keptAsDamaged = (id: string) => ({ id, reason: "Its journal is damaged." });
const keptAsChanged = (id: string) => ({ id, reason: "It has changed since it was chosen." });
const keptFor = (id: string, fork: string) => ({ id, reason: `Its fork ${quote(fork)} needs its history.` });

/** A fork reads its past from its parent's journal, which must therefore stay whole for as long as the fork does. */
function plan(runs: RunSummary[], chosen: (run: RunSummary) => boolean): PruneReport {
  const parents = new Map(runs.map(({ id, forkedFrom }) => [id, forkedFrom]));
  const needed = new Map<string, string>();
  for (const { id, forkedFrom } of runs.filter((run) => !(chosen(run) && hasEnded(run.status)))) {
    // A keyed actor's fork has a copy of all that it needs.
    if (id.startsWith(ACTOR_PREFIX)) continue;
    for (let parent = forkedFrom; parent !== undefined && !needed.has(parent); parent = parents.get(parent))
      needed.set(parent, id);
  }
  const report: PruneReport = { removed: [], trimmed: [], kept: [] };

  for (const run of runs.filter(chosen).sort((a, b) => b.createdAt - a.createdAt)) {
    const fork = needed.get(run.id);
    if (run.damaged) report.kept.push(keptAsDamaged(run.id));
    else if (fork === undefined) report[hasEnded(run.status) ? "removed" : "trimmed"].push(run.id);
    else report.kept.push(keptFor(run.id, fork));
  }
  return report;
}

/** The runs in groups, so that each comes in a later group than all its forks. */
function forksFirst(ids: string[], runs: RunSummary[]): string[][] {
  const parents = new Map(runs.map(({ id, forkedFrom }) => [id, forkedFrom]));
  const groups: string[][] = [];
  for (let left = ids; left.length > 0;) {
    const forked = new Set(left.map((id) => parents.get(id)));
    const childless = left.filter((id) => !forked.has(id));
    // Imported runs can name each other as parents.
    groups.push(childless.length > 0 ? childless : left);
    left = childless.length > 0 ? left.filter((id) => forked.has(id)) : [];
  }
  return groups;
}

/** The runs that the options choose, by id; and all that a plan must know of, which adds their forks. */
async function choose({ backend, store, index }: Environment, options: PruneOptions) {
  const { status, workflow, tags = {} } = options;
  const isBare = (status ?? workflow) === undefined && Object.keys(tags).length === 0;
  const { olderThanMs = isBare ? DEFAULT_PRUNE_DAYS * 86_400_000 : 0 } = options;
  const latest = olderThanMs ? backend.clock.now() - olderThanMs : Infinity;
  await store.pins.pinOlderForks();
  const chosen = new Map<string, RunSummary>();
  for (const actors of [false, true]) {
    for await (const run of index.find({ status, workflow, tags, actors, after: { createdAt: latest + 1 } }))
      if (run.updatedAt <= latest) chosen.set(run.id, run);
  }
  // One that an interrupted prune left half done is finished, whatever is asked for now.
  for await (const run of index.halfPruned()) chosen.set(run.id, run);

  const known = new Map(chosen);
  await forAll([...chosen.keys()], async (id) => {
    for (const fork of await store.pins.forksOf(storageKey(id))) known.set(fork.id, { ...fork, forkedFrom: id });
  });
  const matches = matching({ status, workflow, tags });
  const stillMatches = (run: RunSummary) => hasEnded(run.status) && matches(run) && run.updatedAt <= latest;
  return { runs: [...known.values()], chosen: (run: RunSummary) => chosen.has(run.id), stillMatches };
}

export async function prune(env: Environment, options: PruneOptions): Promise<PruneReport> {
  const { backend } = env;
  checkOptions("prune()", options, PRUNE_OPTIONS);

  // Looking brings the index up to date, which must not use up the room that a full store keeps for removing.
  const { runs, chosen, stillMatches } = await choose(env, options);
  const report = plan(runs, chosen);
  if (options.dryRun) return report;

  const work = async () => {
    const spared = new Map<string, PruneReport["kept"][number]>();
    // Damage to one run must not keep the others from being pruned.
    const unlessDamaged = (id: string, work: Promise<void>) =>
      work.catch((error: unknown) => {
        if (!hasCode(error, "STORE_CORRUPT")) throw error;
        spared.set(id, keptAsDamaged(id));
      });

    const parents = new Map(runs.map(({ id, forkedFrom }) => [id, forkedFrom]));
    const spareWithParents = (id: string) => {
      spared.set(id, keptAsChanged(id));
      for (let parent = parents.get(id); parent !== undefined && !spared.has(parent); parent = parents.get(parent))
        spared.set(parent, keptFor(parent, id));
    };

    for (const group of forksFirst(report.removed, runs)) {
      const emptied = new Map<string, Emptied>();
      const empty = async (id: string) => {
        const left = spared.has(id) ? undefined : await dropHistory(env, storageKey(id), stillMatches);
        if (left === "changed") spareWithParents(id);
        else if (left) emptied.set(storageKey(id), left);
      };
      await forAll(group, (id) => unlessDamaged(id, empty(id)));
      if (emptied.size > 0) await sweep(env, emptied);
    }
    const trimOrSpare = async (id: string) => {
      const fork = await trim(env, storageKey(id));
      if (fork !== undefined) spared.set(id, keptFor(id, fork));
    };
    await forAll(report.trimmed, (id) => unlessDamaged(id, trimOrSpare(id)));
    const done = (ids: string[]) => ids.filter((id) => !spared.has(id));
    const kept = [...report.removed, ...report.trimmed].flatMap((id) => spared.get(id) ?? []);
    return { removed: done(report.removed), trimmed: done(report.trimmed), kept: [...report.kept, ...kept] };
  };
  const outcome = await withReserve(backend, work);
  // The index still has the tags and errors of what was removed. In a store that is still full, a later look sees to that.
  await env.index.refresh().catch(ignoring("STORE_FULL"));
  return outcome;
}

/** Goes on with runs that a prune has begun to remove, except those that a fork still needs. */
export async function finishPruning(env: Environment, runs: readonly string[]): Promise<void> {
  const emptied = new Map<string, Emptied>();
  await forAll(runs, async (run) => {
    if (
      !(await env.store.load(run)).state?.pruned ||
      (await env.store.pins.forkThatNeeds(run, "anything")) !== undefined
    )
      return;
    const left = await dropHistory(env, run, () => false);
    if (left && left !== "changed") emptied.set(run, left);
  });
  if (emptied.size === 0) return;
  await sweep(env, emptied);
  await finishPruning(
    env,
    runs.filter((run) => !emptied.has(run)),
  );
}

/** A run whose history has gone, with the cursor at its tombstone. */
interface Emptied {
  cursor: Cursor;
  remains: Remains;
}

/**
 * Gives nothing if another prune has finished with the run, or it has been forked since
 * the plan was made. It is then pruned all the same, but its history stays for that fork.
 * One that has been retried meanwhile, or whose id another run has taken, may no longer be `wanted`.
 */
async function dropHistory(
  env: Environment,
  run: string,
  wanted: (run: RunSummary) => boolean,
): Promise<Emptied | "changed" | undefined> {
  const { backend, store } = env;
  for (;;) {
    const cursor = await store.load(run);
    if (!cursor.state || cursor.state.pruned === "swept") return undefined;
    if (!cursor.state.pruned && !wanted(summarize(cursor.state))) return "changed";
    if (cursor.state.outposts) await eraseOutposts(env, cursor.state);
    const last = cursor.position;
    const remains = remainsOf(run, last, cursor.state);
    if (!(await store.bury(run, cursor, false))) continue;
    if ((await store.pins.forkThatNeeds(run, "anything")) !== undefined) return undefined;
    await untilNoBackup(backend);
    await backend.journal.trim(run, last + 1);
    return { cursor, remains: { ...remains, end: cursor.position } };
  }
}

/** Removes what these runs keep beside their journals. */
async function sweep(env: Environment, runs: Map<string, Emptied>): Promise<void> {
  const { backend, store } = env;
  await backend.sweep([...runs.values()].map(({ remains }) => remains));
  // The back end passes over a run to which another prune has added a tombstone, so such a run is swept again.
  // Leaving it to that prune would leave its parent too.
  const overtaken = new Map<string, Emptied>();
  await forAll([...runs], async ([run, { cursor, remains }]) => {
    const { createdAt } = cursor.state ?? {};
    if (await store.bury(run, cursor, true)) return backend.journal.trim(run, remains.end + 1);
    const latest = await store.load(run);
    if (latest.state?.pruned && latest.state.pruned !== "swept" && latest.state.createdAt === createdAt)
      overtaken.set(run, { cursor: latest, remains: { ...remains, end: latest.position } });
  });
  if (overtaken.size > 0) await sweep(env, overtaken);
}

/** Gives the id of a fork that turns out to need the history. */
async function trim({ backend, store }: Environment, run: string): Promise<string | undefined> {
  await untilNoBackup(backend);
  const cursor = await store.load(run);
  const { state } = cursor;
  if (!state || state.ending) return undefined;
  const freeable = freeableIn(run, state, cursor);
  try {
    await compactActors(backend.blobs, state);
  } catch (error) {
    // If the run has moved on, another prune may have freed a large value that this state still had.
    if (hasCode(error, "STORE_CORRUPT") && (await store.load(run)).position > cursor.position) return undefined;
    throw error;
  }
  return store.trim(run, cursor, store.checkpointAt(cursor, store.snapshot(state)), freeable);
}

/** An owner may still have the patches that this prune, or an earlier one, compacts in its own copy of the state. */
function freeableIn(run: string, state: RunState, { kept }: Cursor): Freeable {
  if (!state.owner) return (state.shape.keyed ?? state.parkedAt > 0) ? "all" : "none";
  return state.shape.keyed ? { except: [...kept, ...blobsOf(run, freeablePatches(state))] } : "none";
}
