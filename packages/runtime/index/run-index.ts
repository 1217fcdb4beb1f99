import {
  type Backend,
  ensure,
  hasCode,
  type IndexView,
  type RunStatus,
  type RunSummary,
  storageKey,
  TroupeError,
} from "#core";
import { SerialQueue } from "#io";
import type { NeededCode } from "../cluster/code.ts";
import type { RunStore } from "../store/run-store.ts";
import { matching, type RunFilter, statusesOf, workflowNameOf } from "./filter.ts";
import { everyRun, listingOf, rowsFor } from "./indexer.ts";
import {
  ASKING,
  BY_CODE,
  countKey,
  decodeCount,
  decodeListed,
  END,
  EVERY_RUN,
  EXPIRING,
  FORKS,
  forkSets,
  HALF_PRUNED,
  inEveryStatus,
  type Listed,
  listOf,
  placeOf,
  rowKey,
  runAt,
  statusIn,
  tagSets,
  workflowLists,
  workflowSet,
} from "./rows.ts";

export interface Search extends RunFilter {
  /** Keyed actors instead of runs. */
  actors?: boolean;
  forkedFrom?: string;
  /** Only those that come after this one, newest first. Without an id: those that were created before that time. */
  after?: { createdAt: number; id?: string };
  /** How many the caller means to take, so that the first read is no larger. */
  limit?: number;
}

/** By workflow, and then by status. A status that no run has is left out. */
export type RunCounts = Record<string, Partial<Record<RunStatus, number>>>;

const LARGEST_PAGE = 1000;
const MOST_COUNTS = 2 ** 30;
/** A node leaves this many changes to the next reader, so that a quiet store is never written to. */
const TOLERATED_LAG = 1000;

const descending = (a: string, b: string) => Number(a < b) - Number(a > b);
const placeOfRun = ({ createdAt, id }: RunSummary) => placeOf(createdAt, storageKey(id));
const placeAfter = (run: Search["after"]) => (run ? placeOf(run.createdAt, run.id && storageKey(run.id)) : END);

/**
 * Finds runs without reading the others. The index follows the journals, and no run waits for it: whoever wants to read
 * it first brings it up to date. So it is right after any crash, and is built by the first look at an older store.
 */
export class RunIndex {
  readonly #updates = new SerialQueue();

  constructor(
    private readonly backend: Backend,
    private readonly store: RunStore,
  ) {}

  /** Makes the index show these runs as they are now, even if their journals have been removed. */
  refresh(runs: Iterable<string> = []): Promise<void> {
    const again = [...runs];
    const update = async () => {
      for (let isDone = false; !isDone;) {
        const view = await this.backend.index.open();
        const { changed, more } = await view.changes();
        if (!more) for (const run of again) changed.set(run, undefined);
        if (changed.size === 0 && !more) return;
        isDone = (await view.commit(await rowsFor(this.store, view, changed))) && !more;
      }
    };
    return this.#updates.runFor("", () =>
      update().catch(async (error: unknown) => {
        if (!hasCode(error, "STORE_CORRUPT")) throw error;
        await this.backend.index.clear();
        await update();
      }),
    );
  }

  /** A node calls this from time to time, so that no reader has much to catch up on. */
  async keepUp(): Promise<void> {
    if (await (await this.backend.index.open()).lagsBy(TOLERATED_LAG)) await this.refresh();
  }

  /** Gives false if the index cannot be written, as in a full store. Readers then look at every journal. */
  async #isUsable(): Promise<boolean> {
    try {
      await this.refresh();
      return true;
    } catch (error) {
      if (!(error instanceof TroupeError) || ["CLOSED", "STORE_UNAVAILABLE", "STORE_TOO_NEW"].includes(error.code))
        throw error;
      return false;
    }
  }

  async summaryOf(run: string): Promise<RunSummary | undefined> {
    const [bytes] = (await this.#isUsable()) ? await (await this.backend.index.open()).get([rowKey(run)]) : [];
    return (bytes ? decodeListed(bytes) : await listingOf(this.store, run, undefined))?.summary;
  }

  /** Newest first, and without pruned runs. */
  find(search: Search): AsyncGenerator<RunSummary, void> {
    const { actors = false, tags, forkedFrom, after, limit = LARGEST_PAGE } = search;
    const [matches, name] = [matching(search), workflowNameOf(search)];
    const narrow = [...tagSets(tags), ...forkSets(forkedFrom), ...(name === undefined ? [] : [workflowSet(name)])];
    const sets = (narrow.length > 0 ? narrow : [EVERY_RUN]).map((set) =>
      statusesOf(search).map((status) => listOf(actors, set, status)),
    );
    const before = placeAfter(after);
    const isWanted = ({ summary: run }: Listed) =>
      !run.pruned &&
      Boolean(run.actor) === actors &&
      placeOfRun(run) < before &&
      matches(run) &&
      (forkedFrom ?? run.forkedFrom) === run.forkedFrom;
    return this.#read(sets, before, limit, isWanted);
  }

  /** The runs and keyed actors that have open questions, newest first. */
  asking({ after, limit = LARGEST_PAGE }: Pick<Search, "after" | "limit">): AsyncGenerator<RunSummary, void> {
    const before = placeAfter(after);
    return this.#read([[ASKING]], before, limit, ({ summary, asks }) => asks === true && placeOfRun(summary) < before);
  }

  /** The runs whose `expiresAt` has come. */
  due(now: number): AsyncGenerator<RunSummary, void> {
    const isDue = ({ summary: { expiresAt = Infinity } }: Listed) => expiresAt <= now;
    return this.#read([[EXPIRING]], placeOf(now + 1), LARGEST_PAGE, isDue);
  }

  /** Whether any is, as far as the index has come. It writes nothing. */
  async hasDue(now: number): Promise<boolean> {
    return (await pageOf(await this.backend.index.open(), [EXPIRING], placeOf(now + 1), 1)).length > 0;
  }

  /** The runs that have a tombstone, and may have more left. */
  halfPruned(): AsyncGenerator<RunSummary, void> {
    return this.#read([[HALF_PRUNED]], END, LARGEST_PAGE, ({ summary, swept }) => summary.pruned === true && !swept);
  }

  /** Those of which more than a tombstone is left. */
  forks(): AsyncGenerator<RunSummary, void> {
    return this.#read([[FORKS]], END, LARGEST_PAGE, ({ summary, swept }) => summary.forkedFrom !== undefined && !swept);
  }

  /** With tags or a parent it reads the runs that match, and otherwise only a number for each workflow and status. */
  async counts(search: Omit<Search, "after" | "limit">): Promise<RunCounts> {
    const { actors = false, tags = {}, forkedFrom } = search;
    const [name, statuses] = [workflowNameOf(search), statusesOf(search)];
    const counts = new Map<string, RunCounts[string]>();
    const add = (workflow: string, status: RunStatus, count: number) => {
      const own = ensure(counts, workflow, (): RunCounts[string] => ({}));
      own[status] = (own[status] ?? 0) + count;
    };
    if (Object.keys(tags).length > 0 || forkedFrom !== undefined || !(await this.#isUsable())) {
      for await (const { workflow, status } of this.find(search)) add(workflow, status, 1);
      return Object.fromEntries(counts);
    }
    const rows = await this.#mending(async () => {
      const view = await this.backend.index.open();
      const after = countKey(workflowLists(actors, name));
      const [found = []] = await view.keys([{ after, before: after + END, limit: MOST_COUNTS }]);
      // Between the two reads, runs may move to a status that had no count.
      const keys = [...new Set(found.flatMap(inEveryStatus))].sort(descending);
      return (await view.get(keys)).map((bytes, index) => ({
        ...decodeCount(bytes),
        status: statusIn(keys[index] ?? ""),
      }));
    });
    for (const { workflow, status, count } of rows.reverse())
      if (workflow !== undefined && statuses.includes(status)) add(workflow, status, count);
    return Object.fromEntries(counts);
  }

  /** How many unfinished runs need each code. It takes in the latest changes without storing them, unless they are many. */
  async neededCode(): Promise<{ code: NeededCode; count: number }[]> {
    await this.keepUp();
    const view = await this.backend.index.open();
    const after = countKey(BY_CODE);
    const [keys = []] = await view.keys([{ after, before: after + END, limit: MOST_COUNTS }]);
    const stored = await view.get(keys);
    const rows = new Map(keys.map((key, index) => [key, stored[index]]));
    const { changed, more } = await view.changes();
    if (more) return this.refresh().then(() => this.neededCode());
    for (const [key, bytes] of await rowsFor(this.store, view, changed))
      if (key.startsWith(after)) rows.set(key, bytes);
    return [...rows.values()].map(decodeCount).flatMap(({ code, count }) => (code ? { code, count } : []));
  }

  /** An index that is damaged is built again. */
  #mending<T>(read: () => Promise<T>): Promise<T> {
    return read().catch(async (error: unknown) => {
      if (!hasCode(error, "STORE_CORRUPT")) throw error;
      await this.backend.index.clear();
      await this.refresh();
      return read();
    });
  }

  /** The wanted runs among those that are in some list of each of the `sets`, from just before `before` backwards. */
  async *#read(sets: string[][], before: string, firstPage: number, isWanted: (listed: Listed) => boolean) {
    if (!(await this.#isUsable())) {
      const wanted = (await everyRun(this.backend, this.store)).filter(isWanted).map(({ summary }) => summary);
      return yield* wanted.sort((a, b) => descending(placeOfRun(a), placeOfRun(b)));
    }
    for (let size = Math.min(firstPage, LARGEST_PAGE), until = before; ; size = Math.min(2 * size, LARGEST_PAGE)) {
      const { places, listed } = await this.#mending(() => this.#page(sets, until, size));
      for (const each of listed) if (isWanted(each)) yield each.summary;
      if (places.length < size) return;
      until = places.at(-1) ?? "";
    }
  }

  async #page(sets: string[][], before: string, limit: number): Promise<{ places: string[]; listed: Listed[] }> {
    const view = await this.backend.index.open();
    const pages = await Promise.all(sets.map((lists) => pageOf(view, lists, before, limit)));
    // The set whose page reaches furthest back has the fewest runs to look at.
    const reach = (page: string[]) => page[limit - 1] ?? "";
    const places = pages.reduce((best, page) => (reach(page) < reach(best) ? page : best));
    const rows = await view.get(places.map((place) => rowKey(runAt(place))));
    return { places, listed: rows.flatMap((bytes) => (bytes ? decodeListed(bytes) : [])) };
  }
}

/** The lists are read at one moment, so that a run which moves from one to another is not missed. */
async function pageOf(view: IndexView, lists: string[], before: string, limit: number): Promise<string[]> {
  const found = await view.keys(lists.map((list) => ({ after: list, before: list + before, limit })));
  const places = found.flatMap((keys, index) => keys.map((key) => key.slice(lists[index]?.length)));
  return places.sort(descending).slice(0, limit);
}
