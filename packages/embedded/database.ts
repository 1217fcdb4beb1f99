import { createRequire } from "node:module";
import type * as Lmdb from "lmdb";
import { closedError, isObject, soon } from "#core";
import { freeBytes, storeError, storeFileIn } from "./disk.ts";

/** The first part says what a row is. All share one tree, so that a commit touches few pages. */
export type Key = [kind: string, ...parts: (string | number)[]];

/** Sorts after every number and every storage key. */
const LAST = "\uffff";

/** A commit that should be quicker and smaller than this is not worth two changes of thread. */
const INLINE_MS = 4;
const INLINE_BYTES = 2 ** 20;
const SLOW_COMMIT_MS = 3000;
const NEARLY_FULL_BYTES = 16 * 2 ** 20;

export interface Neighbours {
  /** Whether another process works on the store, and so may hold its lock for any length of time. */
  present(): boolean;
  onLongWait(): void;
}

type Handle = Lmdb.RootDatabase<Uint8Array, Key>;

interface Write {
  change: () => unknown;
  resolve: (result: never) => void;
  reject: (error: unknown) => void;
}

/** An LMDB file. Writes that are ready together share one transaction, which is synced before any of them resolves. */
export class Database {
  #handle: Handle | undefined;
  readonly #writes: Write[] = [];
  #bytes = 0;
  #typicalMs = 0;
  #failed = false;
  #committing: Promise<void> | undefined;
  #closed = false;

  constructor(
    private readonly folder: string,
    private readonly neighbours: Neighbours,
  ) {
    // Its CommonJS build is one file, and loads in half the time.
    const lmdb = createRequire(import.meta.url)("lmdb") as typeof Lmdb;
    this.#handle = lmdb.open({
      path: storeFileIn(folder),
      encoding: "binary",
      // Otherwise a commit resolves, and other processes see it, before it is on disk.
      overlappingSync: false,
      eventTurnBatching: false,
    });
  }

  /** A read that reached the library while it closes would make one of its timers throw, and end the process. */
  get #db(): Handle {
    if (!this.#handle) throw closedError();
    return this.#handle;
  }

  /** How far its pages reach, by its own account. */
  get allottedBytes(): number {
    const { lastPageNumber, pageSize } = this.#db.getStats() as { lastPageNumber: number; pageSize: number };
    return (lastPageNumber + 1) * pageSize;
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

  get(key: Key): Uint8Array | undefined {
    return this.#db.getBinary(key);
  }

  has(key: Key): boolean {
    return this.#db.doesExist(key);
  }

  /** The rows whose keys start with `prefix`, from the next part `from` on. */
  rows(
    prefix: Key,
    { from, limit }: { from?: string | number; limit?: number } = {},
  ): { key: Key; value: Uint8Array }[] {
    const start: Key = from === undefined ? prefix : [...prefix, from];
    return [...this.#db.getRange({ start, end: [...prefix, LAST], limit })];
  }

  keys(prefix: Key, end: Key = [...prefix, LAST]): Key[] {
    return [...this.#db.getKeys({ start: prefix, end })];
  }

  /** The last row whose key starts with `prefix` and, if given, sorts before `before`. */
  last(prefix: Key, before: Key = [...prefix, LAST]): { key: Key; value: Uint8Array } | undefined {
    const [row] = this.#db.getRange({ start: before, end: prefix, reverse: true, limit: 1 });
    return row;
  }

  /** Only inside `write`. */
  put(key: Key, value: Uint8Array): void {
    this.#db.putSync(key, value);
  }

  /** Only inside `write`. Gives false if the row exists. */
  add(key: Key, value: Uint8Array): boolean {
    // The library's types leave out what it returns.
    return (this.#db.putSync(key, value, { noOverwrite: true }) as unknown) === true;
  }

  /** Only inside `write`. */
  remove(key: Key): void {
    this.#db.removeSync(key);
  }

  /** Runs `change` with the store to itself, and resolves when what it did is on disk. `bytes` is about its size. */
  write<T>(change: () => T, bytes = 0): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      this.#checkOpen();
      this.#writes.push({ change, resolve, reject });
      this.#bytes += bytes;
      this.#committing ??= this.#commitAll();
    });
  }

  async #commitAll(): Promise<void> {
    do {
      await new Promise<void>(soon);
      const inline = this.#suitsMainThread();
      const writes = this.#writes.splice(0);
      this.#bytes = 0;
      const changeAll = () => writes.map(({ change }) => change());
      const began = performance.now();
      try {
        const results = inline ? this.#db.transactionSync(changeAll) : await this.#commitOnThread(changeAll);
        this.#failed = false;
        writes.forEach(({ resolve }, index) => resolve(results[index] as never));
      } catch (error) {
        this.#failed = true;
        const failure = storeError(this.folder, await causeOf(error));
        for (const { reject } of writes) reject(failure);
      }
      this.#typicalMs += (Math.min(performance.now() - began, 4 * INLINE_MS) - this.#typicalMs) / 16;
    } while (this.#writes.length > 0);
    this.#committing = undefined;
  }

  #suitsMainThread(): boolean {
    if (this.#typicalMs < INLINE_MS && this.#bytes < INLINE_BYTES && !this.neighbours.present()) return true;
    // When a commit fails on its thread, the library prints a stack trace of its own.
    return this.#failed || freeBytes(this.folder) < 2 * this.#bytes + NEARLY_FULL_BYTES;
  }

  async #commitOnThread<T>(change: () => T): Promise<T> {
    const slow = setTimeout(() => this.neighbours.onLongWait(), SLOW_COMMIT_MS);
    try {
      return await this.#db.transaction(change);
    } finally {
      clearTimeout(slow);
    }
  }

  async close(): Promise<void> {
    if (this.#closed) return;
    this.#closed = true;
    await this.#committing;
    const db = this.#db;
    this.#handle = undefined;
    await db.close();
  }
}

/** A failed commit carries its reason as a promise, which may never settle. */
async function causeOf(error: unknown): Promise<unknown> {
  if (!isObject(error) || !("commitError" in error) || !(error.commitError instanceof Promise)) return error;
  const reason = error.commitError.then(
    () => error,
    (cause: unknown) => cause,
  );
  return Promise.race([reason, new Promise((resolve) => setTimeout(resolve, 100, error))]);
}
