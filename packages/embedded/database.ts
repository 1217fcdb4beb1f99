import { statSync } from "node:fs";
import { isMainThread } from "node:worker_threads";
import type * as Lmdb from "lmdb";
import { closedError, soon, TroupeError } from "#core";
import { CommitThread, isThreadCommitting, withoutOffers } from "./commit-thread.ts";
import { fullError, storeError } from "./disk.ts";
import { Draft, type Range } from "./draft.ts";
import { optionsFor, type Reader, readersOf } from "./opening.ts";
import { Reading } from "./reading.ts";
import { Reserve } from "./reserve.ts";
import { bytesOfKey, type Key, LAST, lmdb, type Row, withKeySum, withoutKeySum } from "./rows.ts";
import { CleanMarker } from "./clean-marker.ts";

export type { Key };

/** A commit that should be quicker and smaller than this is not worth two changes of thread. */
const INLINE_MS = 4;
const INLINE_BYTES = 2 ** 20;
const SLOW_COMMIT_MS = 3000;
const THREAD_IDLE_MS = 30_000;
/** A commit copies each page that it changes, so on a disk that is nearly full it takes only this many writes. */
const WRITES_WHEN_NEARLY_FULL = 4;

export interface Neighbours {
  /** Whether another process works on the store, and so may hold its lock for any length of time. */
  present(): boolean;
  onLongWait(): void;
}

type Handle = Lmdb.RootDatabase<Uint8Array, Key | Uint8Array>;

interface TreeStats {
  treeBranchPageCount: number;
  treeLeafPageCount: number;
  overflowPages: number;
}

type Stats = TreeStats & { free: TreeStats; lastPageNumber: number; pageSize: number };

interface Write {
  change: () => unknown;
  bytes: number;
  isAlone: boolean;
  mayUseReserve: boolean;
  resolve: (result: never) => void;
  reject: (error: unknown) => void;
}

const rejectAll = (writes: Write[], error: unknown) => writes.forEach(({ reject }) => reject(error));
const bytesOf = (writes: Write[]) => writes.reduce((sum, { bytes }) => sum + bytes, 0);

/** An LMDB file. Writes that are ready together share one transaction, which is synced before any of them resolves. */
export class Database {
  readonly reserve: Reserve;
  readonly marker: CleanMarker;
  /** Of the file that is open, which may no longer be the one at its path. */
  readonly inode: number;
  readonly #options;
  #handle: Handle | undefined;
  readonly #writes: Write[] = [];
  readonly #backups = new Set<Reading>();
  #bytes = 0;
  /** Set while writes run whose commit the thread will make. */
  #draft: Draft | undefined;
  #changedRows = 0;
  #thread: CommitThread | undefined;
  #threadIdle: NodeJS.Timeout | undefined;
  #threadClosed: Promise<unknown> | undefined;
  #typicalMs = 0;
  #committing: Promise<void> | undefined;
  readonly #readings = new Set<Promise<void>>();
  #closed = false;

  constructor(
    readonly folder: string,
    private readonly neighbours: Neighbours,
  ) {
    this.reserve = new Reserve(folder);
    this.marker = new CleanMarker(folder);
    this.#options = optionsFor(folder);
    // Opening takes the write lock.
    this.#handle = withoutOffers(() => lmdb().open({ ...this.#options }));
    this.inode = statSync(this.#options.path).ino;
  }

  /** Makes this process one of the store's readers, without reading a page that may be damaged. */
  enlist(): void {
    this.#db.useReadTransaction().done();
  }

  /** A read that reached the library while it closes would make one of its timers throw, and end the process. */
  get #db(): Handle {
    if (!this.#handle) throw closedError();
    return this.#handle;
  }

  /** The size of the pages in use, as LMDB reports it. */
  get allottedBytes(): number {
    const { lastPageNumber, pageSize } = this.#db.getStats() as Stats;
    return (lastPageNumber + 1) * pageSize;
  }

  #usedBytes(): number {
    this.#db.resetReadTxn();
    const stats = this.#db.getStats() as Stats;
    const pagesOf = (tree: TreeStats) => tree.treeBranchPageCount + tree.treeLeafPageCount + tree.overflowPages;
    return (pagesOf(stats) + pagesOf(stats.free)) * stats.pageSize;
  }

  #checkOpen(): void {
    if (this.#closed) throw closedError();
  }

  /** Lets the next reads see what other processes have committed. */
  refresh(): this {
    this.#checkOpen();
    this.#db.resetReadTxn();
    return this;
  }

  /** While `work` runs, no process reuses a page of the latest commit or of a later one. */
  async withSnapshot(work: () => Promise<void>): Promise<void> {
    const snapshot = this.refresh().#db.useReadTransaction();
    const reading = work().finally(() => {
      // Reading anew first keeps this process in the list of readers, by which a shrink knows of it.
      this.enlist();
      snapshot.done();
    });
    this.#readings.add(reading);
    await reading.finally(() => this.#readings.delete(reading));
  }

  /** The latest commit, for as long as it is not ended. */
  beginReading(): Reading {
    const reading: Reading = new Reading(this.refresh().#db, () => {
      this.#backups.delete(reading);
      this.enlist();
    });
    this.#backups.add(reading);
    return reading;
  }

  get(key: Key): Uint8Array | undefined {
    const change = this.#draft?.changeOf(key);
    if (change) return change.value;
    const stored = this.#db.getBinary(key);
    return stored && withoutKeySum(key, stored);
  }

  has(key: Key): boolean {
    const change = this.#draft?.changeOf(key);
    return change ? change.value !== undefined : this.#db.doesExist(key);
  }

  #rowsIn(range: Range): Row[] {
    const stored = this.#db
      .getRange(this.#draft ? { ...range, limit: undefined } : range)
      .map(({ key, value }) => ({ key: key as Key, value: withoutKeySum(key as Key, value) }));
    return this.#draft ? this.#draft.merge(stored, range) : [...stored];
  }

  /** The rows whose keys start with `prefix`, from the next part `from` on. */
  rows(prefix: Key, { from, limit }: { from?: string | number; limit?: number } = {}): Row[] {
    return this.#rowsIn({ start: from === undefined ? prefix : [...prefix, from], end: [...prefix, LAST], limit });
  }

  keys(prefix: Key, end: Key = [...prefix, LAST]): Key[] {
    const range = { start: prefix, end };
    const stored = [...this.#db.getKeys(range)] as Key[];
    if (!this.#draft) return stored;
    const rows = stored.map((key) => ({ key }));
    return this.#draft.merge(rows, range).map(({ key }) => key);
  }

  /** At most `limit` keys, going back from `until` for as long as they sort after `prefix`. */
  lastKeys(prefix: Key, until: Key = [...prefix, LAST], limit: number): Key[] {
    const range = { start: until, end: prefix, reverse: true, limit };
    if (!this.#draft) return [...this.#db.getKeys(range)] as Key[];
    const stored = this.#db.getKeys({ ...range, limit: undefined }).map((key) => ({ key: key as Key }));
    return this.#draft.merge(stored, range).map(({ key }) => key);
  }

  /** The last row whose key starts with `prefix` and, if given, sorts before `before`. */
  last(prefix: Key, before: Key = [...prefix, LAST]): Row | undefined {
    return this.#rowsIn({ start: before, end: prefix, reverse: true, limit: 1 })[0];
  }

  /** The keys that start with `prefix` and match, without holding all the others. Not inside `write`. */
  findKeys(prefix: Key, matches: (key: Key) => boolean): Key[] {
    return [
      ...this.#db.getKeys({ start: prefix, end: [...prefix, LAST] }).filter((key) => matches(key as Key)),
    ] as Key[];
  }

  /** Only inside `write`. */
  put(key: Key, value: Uint8Array): void {
    this.#changedRows++;
    if (this.#draft) this.#draft.set(key, value);
    else this.#db.putSync(key, withKeySum(bytesOfKey(key), value));
  }

  /** Only inside `write`. Gives false if the row exists. */
  add(key: Key, value: Uint8Array): boolean {
    if (this.#draft) return !this.has(key) && (this.put(key, value), true);
    this.#changedRows++;
    // The library's types leave out what it returns.
    return (this.#db.putSync(key, withKeySum(bytesOfKey(key), value), { noOverwrite: true }) as unknown) === true;
  }

  /** Only inside `write`. */
  remove(key: Key): void {
    this.#changedRows++;
    if (this.#draft) this.#draft.set(key, undefined);
    else this.#db.removeSync(key);
  }

  readers(): Reader[] {
    return readersOf(this.refresh().#db);
  }

  async withReserve<T>(work: () => Promise<T>): Promise<T> {
    // A process that died while it read would keep freed pages from being used again.
    this.refresh().#db.readerCheck();
    return this.reserve.use(work);
  }

  /** Runs `change` with the store to itself, and resolves when what it did is on disk. `bytes` is about its size. */
  write<T>(change: () => T, bytes = 0): Promise<T> {
    return this.#enqueue(change, bytes, false);
  }

  /** Runs `work` with the write lock held and no commit under way, so that the file stands still. It changes no row. */
  withLock<T>(work: () => T): Promise<T> {
    return this.#enqueue(work, 0, true);
  }

  #enqueue<T>(change: () => T, bytes: number, isAlone: boolean): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      this.#checkOpen();
      this.#writes.push({ change, bytes, isAlone, mayUseReserve: this.reserve.isCallers, resolve, reject });
      this.#bytes += bytes;
      this.#committing ??= this.#commitAll();
    });
  }

  async #commitAll(): Promise<void> {
    do {
      await new Promise<void>(soon);
      const isNearlyFull = this.reserve.isNearlyFull(this.#bytes);
      const alone = this.#writes.findIndex(({ isAlone }) => isAlone);
      const together = alone < 0 ? Infinity : Math.max(alone, 1);
      const writes = this.#writes.splice(0, Math.min(together, isNearlyFull ? WRITES_WHEN_NEARLY_FULL : Infinity));
      this.#bytes -= bytesOf(writes);
      if (isNearlyFull) await this.#commitSparingly(writes);
      else await this.#commit(writes).catch((error: unknown) => rejectAll(writes, error));
    } while (this.#writes.length > 0);
    this.#committing = undefined;
  }

  /** Pruning has commits of its own, so that it does not fail along with a write that does not fit. */
  async #commitSparingly(writes: Write[]): Promise<void> {
    const freeing = writes.filter(({ mayUseReserve }) => mayUseReserve);
    if (freeing.length > 0)
      await this.reserve.spend(() => this.#commit(freeing)).catch((error: unknown) => rejectAll(freeing, error));

    const others = writes.filter(({ mayUseReserve }) => !mayUseReserve);
    if (others.length === 0) return;
    try {
      if (!this.reserve.allows(bytesOf(others), () => this.#usedBytes())) throw fullError(this.folder);
      await this.#commit(others);
    } catch (error) {
      rejectAll(others, storeError(this.folder, error));
    }
  }

  /** Resolves the writes, or throws. */
  async #commit(writes: Write[]): Promise<void> {
    const began = performance.now();
    const changeAll = () => writes.map((write) => this.#change(write));
    try {
      const inline = this.#suitsThisThread(writes);
      const results = inline ? this.#db.transactionSync(changeAll) : await this.#commitOnThread(changeAll);
      this.marker.renewSoon();
      writes.forEach(({ resolve }, index) => resolve(results[index] as never));
    } catch (error) {
      throw storeError(this.folder, error);
    } finally {
      this.#typicalMs += (Math.min(performance.now() - began, 4 * INLINE_MS) - this.#typicalMs) / 16;
    }
  }

  #suitsThisThread(writes: Write[]): boolean {
    // A worker thread can be ended without notice, which would leave a commit thread of its own no time to get out.
    if (!isMainThread) return true;
    const isQuick = this.#typicalMs < INLINE_MS && bytesOf(writes) < INLINE_BYTES;
    return isQuick && !this.neighbours.present() && !isThreadCommitting(this.#options.path);
  }

  /** A write that meets a damaged row before it has changed anything fails alone. */
  #change({ change, reject }: Write): unknown {
    const before = this.#changedRows;
    try {
      return change();
    } catch (error) {
      if (!(error instanceof TroupeError) || this.#changedRows > before) throw error;
      return reject(error);
    }
  }

  async #commitOnThread(changeAll: () => unknown[]): Promise<unknown[]> {
    if (!this.#thread || this.#thread.hasEnded) this.#thread = new CommitThread(this.#options);
    clearTimeout(this.#threadIdle);
    const slow = setTimeout(() => this.neighbours.onLongWait(), SLOW_COMMIT_MS);
    let results: unknown[] = [];
    try {
      await this.#thread.commit(() => {
        // The thread holds the write lock, so what is read from now on is the latest.
        this.#db.resetReadTxn();
        const draft = (this.#draft = new Draft());
        try {
          results = changeAll();
        } finally {
          this.#draft = undefined;
        }
        return draft.encode();
      });
      return results;
    } finally {
      this.#db.resetReadTxn();
      clearTimeout(slow);
      this.#threadIdle = setTimeout(() => this.#closeThread(), THREAD_IDLE_MS).unref();
    }
  }

  #closeThread(): void {
    clearTimeout(this.#threadIdle);
    this.#threadClosed = Promise.all([this.#threadClosed, this.#thread?.close()]).then(() => undefined);
    this.#thread = undefined;
  }

  async close(): Promise<void> {
    if (this.#closed) return;
    this.#closed = true;
    for (const reading of this.#backups) reading.end();
    await Promise.allSettled([this.#committing, ...this.#readings]);
    this.#closeThread();
    await this.#threadClosed;
    const db = this.#db;
    this.#handle = undefined;
    this.marker.close();
    await db.close();
  }
}
