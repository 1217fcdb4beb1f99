import {
  advance,
  type Backend,
  ensure,
  hasCode,
  hasEnded,
  type IndexView,
  type RunState,
  type RunSummary,
  summarize,
} from "#core";
import { type NeededCode, watchedCodeOf } from "../cluster/code.ts";
import { asksIn, decodeBatch, erasedSummary } from "../store/records.ts";
import type { RunStore } from "../store/run-store.ts";
import {
  codeCount,
  type Count,
  countedList,
  countKey,
  decodeCount,
  decodeListed,
  encodeCount,
  encodeListed,
  type Listed,
  POSTING,
  postingsOf,
  rowKey,
} from "./rows.ts";

/** How the journals' last records become rows of the index. */

const RUNS_AT_ONCE = 32;

const withCode = (code: NeededCode | undefined) => code && { code };

const listedFrom = (state: RunState): Listed => ({
  summary: summarize(state),
  entries: state.entries,
  ...asksIn(state),
  ...withCode(watchedCodeOf(state)),
  ...(state.pruned === "swept" && { swept: true }),
});

const listedAsErased = (run: string): Listed => ({ summary: erasedSummary(run), entries: 0, swept: true });

/** Gives nothing if the record does not tell enough, so that the run has to be read. */
function fromRecord(run: string, bytes: Uint8Array, before: Listed | undefined): Listed | undefined {
  const { n, of, entries, summary, asks, code, erased, relistedAt = 0 } = decodeBatch(bytes, run);
  if (erased) return listedAsErased(run);
  const [first, last] = [entries[0], entries.at(-1)];
  // The summary in a tombstone of format 1 does not say when it is due to go.
  if (last?.type === "pruned") return listedFrom(advance(undefined, last).state);
  // Nor does a record of that format say whether the run has questions, or which code it needs.
  if (of === undefined && !(summary && hasEnded(summary.status))) return undefined;
  const told = { entries: n + entries.length, ...(asks && { asks }) };
  if (summary) return { summary, ...told, ...withCode(code) };
  if (first?.type === "started") {
    let { state } = advance(undefined, first);
    for (const entry of entries.slice(1)) ({ state } = advance(state, entry));
    return listedFrom(state);
  }
  if (!before || !last || before.summary.pruned || before.summary.damaged || before.entries < relistedAt)
    return undefined;
  const needed = withCode(before.code?.actor ? { ...before.code, actor: "busy" } : before.code);
  return { summary: { ...before.summary, status: "running", updatedAt: last.at }, ...told, ...needed };
}

/** What a list should show of a run. `bytes` is its last record, if that is at hand. One that cannot be read hides no other. */
export async function listingOf(
  store: RunStore,
  run: string,
  bytes: Uint8Array | undefined,
  before?: Listed,
): Promise<Listed | undefined> {
  try {
    const told = bytes && fromRecord(run, bytes, before);
    if (told) return told;
    const { state, erased } = await store.load(run);
    return erased ? listedAsErased(run) : state && listedFrom(state);
  } catch (error) {
    if (!hasCode(error, "STORE_CORRUPT")) throw error;
    const summary: RunSummary = { id: run, workflow: "", status: "failed", createdAt: 0, updatedAt: 0, damaged: true };
    return { summary, entries: 0 };
  }
}

/** Reads every journal, and not the index. */
export async function everyRun({ journal }: Backend, store: RunStore): Promise<Listed[]> {
  const all: Listed[] = [];
  for await (const { run, bytes } of journal.latest()) {
    const listed = await listingOf(store, run, bytes);
    if (listed) all.push(listed);
  }
  return all;
}

/** The rows to put, and with no value those to remove, so that the index shows these runs as they are. */
export async function rowsFor(
  store: RunStore,
  view: IndexView,
  changed: ReadonlyMap<string, Uint8Array | undefined>,
): Promise<Map<string, Uint8Array | undefined>> {
  const rows = new Map<string, Uint8Array | undefined>();
  const growth = new Map<string, Count>();
  const count = (listed: Listed | undefined, by: number) => {
    const list = listed && countedList(listed);
    if (list) ensure(growth, list, () => ({ count: 0, workflow: listed.summary.workflow })).count += by;
    const code = listed?.code;
    if (code) ensure(growth, codeCount(code), () => ({ count: 0, code })).count += by;
  };

  const runs = [...changed.keys()];
  const stored = await view.get(runs.map(rowKey));
  const left = runs.entries();
  const update = async () => {
    for (const [index, run] of left) {
      const before = stored[index] && decodeListed(stored[index]);
      const after = await listingOf(store, run, changed.get(run), before);
      const outdated = new Set(before && postingsOf(run, before));
      for (const key of after ? postingsOf(run, after) : []) if (!outdated.delete(key)) rows.set(key, POSTING);
      for (const key of outdated) rows.set(key, undefined);
      rows.set(rowKey(run), after && encodeListed(after));
      count(before, -1);
      count(after, 1);
    }
  };
  await Promise.all(Array.from({ length: Math.min(RUNS_AT_ONCE, runs.length) }, update));

  const grown = [...growth].filter(([, by]) => by.count !== 0);
  const counts = await view.get(grown.map(([list]) => countKey(list)));
  for (const [index, [list, by]] of grown.entries()) {
    const total = decodeCount(counts[index]).count + by.count;
    rows.set(countKey(list), total > 0 ? encodeCount({ ...by, count: total }) : undefined);
  }
  return rows;
}
