import { statfsSync } from "node:fs";
import { createRequire } from "node:module";
import { constants } from "node:os";
import { join } from "node:path";
import type * as Lmdb from "lmdb";
import { isObject, messageOf, TroupeError } from "#core";

/** The first part says what a row is. All share one tree, so that a commit touches few pages. */
export type Key = [kind: string, ...parts: (string | number)[]];

/** Sorts after every number and every storage key. */
const LAST = "\uffff";

const SLOW_COMMIT_MS = 3000;
const FULL = new Set<unknown>(
  (["ENOSPC", "EDQUOT", "EFBIG"] as const).flatMap((name) => [name, constants.errno[name]]),
);

/** LMDB reports a write that only partly fits as a plain I/O error, so the free space is asked too. */
function isFull(folder: string, cause: unknown): boolean {
  if (isObject(cause) && "code" in cause && FULL.has(cause.code)) return true;
  try {
    const { bavail, bsize } = statfsSync(folder);
    return bavail * bsize < 2 ** 20;
  } catch {
    return false;
  }
}

export function storeError(folder: string, cause: unknown): TroupeError {
  if (cause instanceof TroupeError) return cause;
  if (isFull(folder, cause)) {
    return new TroupeError(
      "STORE_FULL",
      `The disk that holds ${folder} is full. Free some space; nothing stored is lost.`,
      { cause },
    );
  }
  return new TroupeError("STORE_UNAVAILABLE", `Cannot use the store in ${folder}: ${messageOf(cause)}`, { cause });
}

interface Write {
  change: () => unknown;
  resolve: (result: never) => void;
  reject: (error: unknown) => void;
}

/** An LMDB file. Writes that are ready together share one transaction, which is synced before any of them resolves. */
export class Database {
  readonly #db: Lmdb.RootDatabase<Uint8Array, Key>;
  #writes: Write[] = [];
  #committing: Promise<void> | undefined;
  #closed = false;

  constructor(
    private readonly folder: string,
    private readonly onSlowCommit: () => void,
  ) {
    // Its CommonJS build is one file, and loads in half the time.
    const lmdb = createRequire(import.meta.url)("lmdb") as typeof Lmdb;
    this.#db = lmdb.open({
      path: join(folder, "store.mdb"),
      encoding: "binary",
      // Otherwise a commit resolves, and other processes see it, before it is on disk.
      overlappingSync: false,
      eventTurnBatching: false,
    });
  }

  #checkOpen(): void {
    if (this.#closed) throw new TroupeError("CLOSED", "This troupe has been closed.");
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

  /** The last row whose key starts with `prefix` and, if given, sorts before `before`. */
  last(prefix: Key, before: Key = [...prefix, LAST]): { key: Key; value: Uint8Array } | undefined {
    const [row] = this.#db.getRange({ start: before, end: prefix, reverse: true, limit: 1 });
    return row;
  }

  /** Only inside `write`. */
  put(key: Key, value: Uint8Array): void {
    this.#db.putSync(key, value);
  }

  /** Only inside `write`. */
  remove(key: Key): void {
    this.#db.removeSync(key);
  }

  /** Runs `change` with the store to itself, and resolves when what it did is on disk. */
  write<T>(change: () => T): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      this.#checkOpen();
      this.#writes.push({ change, resolve, reject });
      this.#committing ??= this.#commitAll();
    });
  }

  async #commitAll(): Promise<void> {
    while (this.#writes.length > 0) {
      let writes: Write[] | undefined;
      const slow = setTimeout(this.onSlowCommit, SLOW_COMMIT_MS);
      try {
        // Taken only once the lock is held, so that writes made meanwhile come along.
        const results = await this.#db.transaction(() =>
          (writes = this.#writes.splice(0)).map(({ change }) => change()),
        );
        writes?.forEach(({ resolve }, index) => resolve(results[index] as never));
      } catch (error) {
        const failure = storeError(this.folder, await causeOf(error));
        for (const { reject } of writes ?? this.#writes.splice(0)) reject(failure);
      }
      clearTimeout(slow);
    }
    this.#committing = undefined;
  }

  async close(): Promise<void> {
    if (this.#closed) return;
    this.#closed = true;
    await this.#committing;
    await this.#db.close();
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
