import type * as Lmdb from "lmdb";
import { closedError } from "#core";
import { type Key, withoutKeySum } from "./rows.ts";

const PAGE_KEYS = 256;

/** A read transaction: the store as of one commit, whatever is committed later. */
export class Reading {
  #transaction: Lmdb.Transaction | undefined;

  constructor(
    private readonly db: Lmdb.RootDatabase<Uint8Array, Key | Uint8Array>,
    private readonly beforeEnd: () => void,
  ) {
    this.#transaction = db.useReadTransaction();
  }

  get #options(): { transaction: Lmdb.Transaction } {
    if (!this.#transaction) throw closedError();
    return { transaction: this.#transaction };
  }

  /** The first few keys from `start` on, and before `end`. */
  keys(start: Key, end: Key): Key[] {
    return [...this.db.getKeys({ start, end, limit: PAGE_KEYS, ...this.#options })] as Key[];
  }

  get(key: Key): Uint8Array | undefined {
    const stored = this.db.get(key, this.#options);
    return stored && withoutKeySum(key, stored);
  }

  end(): void {
    if (!this.#transaction) return;
    this.beforeEnd();
    this.#transaction.done();
    this.#transaction = undefined;
  }
}
