import {
  ACTOR_PREFIX,
  actorQueue,
  checkName,
  checkOptions,
  checkTags,
  executorOfActor,
  ignoring,
  incarnationOf,
  listOf,
  type OptionRules,
  type RunState,
  storageKey,
  type Tags,
  TroupeError,
} from "#core";
import { backoffMs, pause } from "#io";
import { addressed, commandFor } from "../cluster/commands.ts";
import type { Links } from "../cluster/links.ts";
import { originOf } from "../cluster/messages.ts";
import { decodeNodeInfo } from "../cluster/peers.ts";
import type { Environment } from "../environment.ts";
import { keyOfListed } from "../store/records.ts";
import { type Cursor, emptyCursor } from "../store/run-store.ts";
import { withReserve } from "../store/reserve.ts";
import { finishErasing, neededBy, unlessUnreadable } from "./finish.ts";
import { finishPruning } from "./prune.ts";
import { forAll } from "./remains.ts";

export interface EraseOptions {
  /** Of runs, or of keyed actors' runs. One that is unknown is passed over. */
  ids?: readonly string[];
  /** Also the runs and keyed actors that have all of these. */
  tags?: Tags;
  /** Says what would be erased, and does nothing. */
  dryRun?: boolean;
}

export interface EraseReport {
  /** The ids of the runs and keyed actors. */
  erased: string[];
}

/** A client or a node. */
export interface Eraser {
  env: Environment;
  links: Links;
  node?: { registry: { forget(run: string): void } } | undefined;
}

const ERASE_OPTIONS: OptionRules<EraseOptions> = { ids: listOf("string"), tags: "object", dryRun: "boolean" };
const LOOKS = { firstMs: 2, longestMs: 100 };

/** A run that cannot be read is erased all the same. */
async function read({ backend, store }: Environment, run: string): Promise<Cursor> {
  const cursor = await store.load(run).catch(unlessUnreadable);
  if (cursor) return cursor;
  const erased = await store.erasureOf(run).catch(unlessUnreadable);
  return { ...emptyCursor(), position: await backend.journal.end(run), erased };
}

/** A start that was cut short may have left its input, and an actor that no node has begun may have messages waiting. */
async function exists({ backend }: Environment, id: string): Promise<boolean> {
  const run = storageKey(id);
  if ((await backend.journal.end(run)) > 0 || (await backend.blobs.list(run)).length > 0) return true;
  if (!id.startsWith(ACTOR_PREFIX)) return false;
  for await (const command of backend.commands.waiting(actorQueue(executorOfActor(id)), run)) return Boolean(command);
  return false;
}

const nodesOf = async ({ backend }: Environment) => (await backend.presence.list()).map(decodeNodeInfo);

/** A busy owner would win every race for the journal, and it alone knows who works for the run. So it is asked first. */
async function askOwner({ env, links }: Eraser, run: string, cursor: Cursor, state: RunState): Promise<void> {
  const { backend, store } = env;
  const isAlive = async () =>
    links.owns(run) || (await nodesOf(env)).some(({ id }) => id === cursor.state?.owner?.node);
  if (!(await isAlive())) return;
  const command = commandFor(state, { type: "erase" });
  if (!links.owns(run)) await backend.commands.post(addressed(state, command));
  links.toOwner(run, { type: "command", command });
  const deadline = performance.now() + backend.leaseMs;
  for (let looks = 0; cursor.state?.owner && performance.now() < deadline; looks++) {
    await pause(backoffMs(LOOKS, looks));
    await store.catchUp(run, cursor);
  }
}

/** Stops an owner that did not answer, and the workers of one that has died. */
async function stopWork({ env, links }: Eraser, run: string, state: RunState): Promise<void> {
  const origin = { ...originOf(run, state), epoch: state.epoch + 1 };
  links.toOwner(run, { type: "claimed", of: origin.of, epoch: origin.epoch });
  for (const { id } of await nodesOf(env)) links.toWorker(id, origin, { type: "release" });
}

/** Resolves once the run that has this key now has its tombstone, or has gone. */
export async function markErased(eraser: Eraser, run: string): Promise<void> {
  const { env } = eraser;
  let cursor = await read(env, run);
  const first = cursor.state;
  const of = first && incarnationOf(first);
  if (first?.owner) await askOwner(eraser, run, cursor, first).catch(unlessUnreadable);
  for (; !cursor.erased; cursor = await read(env, run)) {
    const { state, position } = cursor;
    const hasGone = first && (position === 0 || (state && !state.pruned && incarnationOf(state) !== of));
    if (hasGone) return;
    if (!(await env.store.markErased(run, cursor))) continue;
    if (state?.owner) await stopWork(eraser, run, state);
    eraser.node?.registry.forget(run);
    return;
  }
}

/** The ids of those that exist, by their keys. */
async function choose(env: Environment, { ids = [], tags = {} }: EraseOptions): Promise<Map<string, string>> {
  const found = new Set<string>();
  await forAll(ids, async (id) => (await exists(env, id)) && found.add(id));
  const chosen = new Map(ids.filter((id) => found.has(id)).map((id) => [storageKey(id), id]));
  for (const actors of Object.keys(tags).length > 0 ? [false, true] : [])
    for await (const { id } of env.store.index.find({ tags, actors })) chosen.set(storageKey(id), id);
  return chosen;
}

/** Runs whose removal was cut short have lost their tags, and may be the very ones that are asked for again. */
async function finishEarlier(env: Environment): Promise<void> {
  const { index } = env.store;
  const [erased, pruned]: [string[], string[]] = [[], []];
  for await (const run of index.due(0)) erased.push(keyOfListed(run));
  await finishErasing(env, erased);
  await index.refresh(erased);
  for await (const run of index.halfPruned()) pruned.push(keyOfListed(run));
  await finishPruning(env, pruned).catch(unlessUnreadable);
}

export async function erase(eraser: Eraser, options: EraseOptions): Promise<EraseReport> {
  const { env } = eraser;
  const { backend, store } = env;
  checkOptions("erase()", options, ERASE_OPTIONS);
  const { ids = [], tags = {}, dryRun } = options;
  for (const id of ids) checkName("A run's id", id);
  if (ids.length + Object.keys(checkTags(tags)).length === 0)
    throw new TroupeError("INVALID_ARGUMENT", "erase() needs an id or a tag.");

  // As in a prune, the index must not catch up in the reserve.
  const chosen = await choose(env, options);
  return withReserve(backend, async () => {
    const runs = new Set(chosen.keys());
    await forAll(chosen, async ([run, id]) => {
      const fork = await store.pins.forkThatNeeds(run, "anything", runs);
      if (fork !== undefined) throw neededBy(id, fork);
    });
    const report = { erased: [...chosen.values()] };
    if (dryRun) return report;

    await forAll(runs, (run) => markErased(eraser, run));
    // A node that starts after a crash looks for tombstones in the index. A full store takes that write only later.
    await store.index.refresh().catch(ignoring("STORE_FULL"));
    // The oldest go first, since on NATS the backlog is searched from its start.
    const [needed] = await finishErasing(env, [...runs].reverse());
    await finishEarlier(env);
    // Even if there was nothing, since an earlier call may have been cut short just before this.
    await backend.wipe?.();
    // It was forked at the last moment.
    if (needed) throw neededBy(chosen.get(needed[0]) ?? needed[0], needed[1]);
    return report;
  });
}
