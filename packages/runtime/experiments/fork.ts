import {
  advance,
  checkOptions,
  type Entry,
  entryTime,
  migrationProblem,
  pack,
  type Packed,
  quote,
  type RunState,
  storageKey,
  TroupeError,
  type Workflow,
} from "#core";
import {
  checkBreakpoints,
  checkBudget,
  checkLabels,
  checkRunId,
  checkWorkflow,
  create,
  packParams,
} from "../client/creation.ts";
import type { Session } from "../client/session.ts";
import { newRunId, randomId } from "../ids.ts";
import { migrationOf } from "../owner/versions.ts";
import { loadOrFree } from "../removal/finish.ts";
import { spill } from "../store/large-values.ts";
import { putReceipts, receiptsUpTo } from "../store/receipts.ts";
import { editsFor } from "./edits.ts";
import { FORK_OPTIONS, type ForkOptions } from "./fork-options.ts";
import { forkPointOf, type Point, pruned } from "./fork-point.ts";

async function moveTo(session: Session, state: RunState, workflow: Workflow): Promise<Entry> {
  const problem = migrationProblem(state, workflow.shape);
  const change = problem ? undefined : await migrationOf(session.env, state, workflow);
  if (change?.type === "migrated") return { ...change, at: state.updatedAt };
  const reason = change?.type === "unmovable" ? change.reason : `${problem}.`;
  throw new TroupeError("GRAPH_CHANGED", `${quote(workflow.name)} cannot take the run from there: ${reason}`);
}

const exists = (id: string) => new TroupeError("ID_CONFLICT", `Run ${quote(id)} exists already.`);

/**
 * Starts a journal from another's prefix. Gives the new run's id. `shared` counts the entries of that prefix, for a
 * point that lies between two entries with no event, and so has no `at` of its own.
 */
export async function forkRun(
  session: Session,
  parentId: string,
  options: ForkOptions,
  shared?: number,
): Promise<string> {
  const { backend, store } = session.env;
  checkOptions("fork()", options, { ...FORK_OPTIONS, ...session.env.startOptions });
  const { id = newRunId(), workflow, detach } = options;
  const [run, parent, seed] = [storageKey(id), storageKey(parentId), randomId()];
  checkRunId(id);
  if (workflow !== undefined) checkWorkflow(workflow);
  if (options.id !== undefined && (await loadOrFree(session.env, id))) throw exists(id);

  await store.pins.put(parent, seed, { fork: id, sharesHistory: true });
  const unpin = () => store.pins.remove(parent, seed).catch(() => undefined);
  const { state, entries } = await beginningOf(session, parentId, { ...options, id, seed, shared }).catch(
    async (error: unknown) => {
      await unpin();
      throw error;
    },
  );

  const take = async () => {
    if (detach) return;
    if (workflow && !backend.distributed) await session.take(workflow, run);
    else await session.adopt(state, parent);
  };
  // If this throws, the fork may be stored all the same, and so the pin stays.
  if (await create(session, state, entries, take)) return id;
  await unpin();
  // A prune that took this fork for abandoned has put a tombstone, of no workflow, under its id.
  if ((await store.load(run)).state?.shape.name === "") throw pruned(parentId);
  throw exists(id);
}

/** A fork's first entries, and its state after them. What it keeps beside its journal is stored on the way. */
async function beginningOf(
  session: Session,
  parentId: string,
  options: ForkOptions & Point & { id: string; seed: string },
) {
  const { backend, store, recipes } = session.env;
  const { at, shared, id, seed, set, workflow, budget, breakAt } = options;
  const run = storageKey(id);
  const { state, carried, copied } = await forkPointOf(session.env, parentId, { at, shared }, run);
  if (copied) await store.pins.put(storageKey(parentId), seed, { fork: id, sharesHistory: false });
  const receipts = await receiptsUpTo(backend, parentId, state);

  const merge = async (what: string, stored: Packed | undefined, given: object) => {
    packParams(given, what);
    return packParams({ ...((stored && (await store.valueOf(stored))) as object | undefined), ...given }, what);
  };

  /** What the fork keeps of the original's, if that is not all of it. */
  const reduced = async (field: "options" | "source") => {
    const value = state[field] && (await store.valueOf(state[field]));
    const kept = session.env.withoutPermissions?.(field, value, "fork") ?? value;
    return kept === value ? undefined : pack(kept, field);
  };
  const inherited = await reduced("options");
  const given = options.options && (session.env.storableOptions?.(options.options) ?? options.options);
  const runOptions = given ? await merge("options", inherited ?? state.options, given) : inherited;
  const source = options.source === undefined ? await reduced("source") : pack(options.source, "source");

  const forked = await spill<Entry>(backend.blobs, run, {
    type: "forked",
    id,
    seed,
    pinsParent: true,
    parent: { id: parentId, entries: state.entries },
    at: entryTime(state, backend.clock),
    ...(carried && { carried }),
    ...(set && { edits: await editsFor(backend.blobs, state, set) }),
    ...(options.params && { params: await merge("params", state.params, options.params) }),
    ...(options.params && { changed: Object.keys(options.params) }),
    ...(runOptions && { options: runOptions }),
    ...(budget && { budget: checkBudget(budget) }),
    ...(source && { source }),
    ...(breakAt && { breakAt: checkBreakpoints(workflow?.shape ?? state.shape, breakAt) }),
    ...(options.actors && { actors: true }),
    ...(options.devices && { devices: true }),
    ...checkLabels(options, state.tags),
  });

  const entries = [...(copied ?? []), forked];
  advance(state, forked);
  if (workflow && workflow.signature !== state.signature) {
    const moved = await moveTo(session, state, workflow);
    entries.push(moved);
    advance(state, moved);
    await recipes.keep(workflow);
  }

  await putReceipts(backend, state, receipts);
  await session.env.inherit?.(parentId, at, id);
  return { state, entries };
}
