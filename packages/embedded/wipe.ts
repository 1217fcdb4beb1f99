import { closeSync, fdatasync, fstatSync, openSync, rmSync } from "node:fs";
import { setTimeout as delay, setImmediate as nextTurn } from "node:timers/promises";
import { promisify } from "node:util";
import { type Backend, encodeRecord, TroupeError } from "#core";
import { backoffMs, SerialQueue } from "#io";
import { CAN_INSPECT } from "./damage.ts";
import type { Database, Key } from "./database.ts";
import { storeError, storeFileIn } from "./disk.ts";
import { shrunkFileIn } from "./opening.ts";
import { Damage, readHeaders } from "./pages.ts";
import { removalsIn } from "./removals.ts";
import { unlessDamaged } from "./rows.ts";
import { Scrubber } from "./scrubbing.ts";

export const WIPED: Key = ["wiped"];

/** How far the last wipe came, so that the next looks only at what has changed since. */
interface Wiped {
  commit: number;
  /** The count of removed journals, and that of lost pages, at that commit. */
  journals: number;
  lost: number;
  /** A copy of the file may number its commits anew. */
  inode: number;
}

/** Other work gets a turn, and other processes the write lock, after this many pages. */
const PAGES_PER_TURN = 500;
const FREE_PAGES_PER_LOCK = 8192;
const READER_LOOKS = { firstMs: 1, longestMs: 200 };
const SLOW_READER_MS = 3000;

async function inTurns<T>(work: Generator<void, T>): Promise<T> {
  for (let count = 1; ; count++) {
    const { done, value } = work.next();
    if (done) return value;
    if (count % PAGES_PER_TURN === 0) await nextTurn();
  }
}

function lastWipeOf(db: Database): Wiped | undefined {
  const stored = db.refresh().get(WIPED);
  return stored && unlessDamaged<Wiped>(stored, "The last wipe", "commit");
}

/** One wipe of the store's file. It can be cut short at any point, and other processes go on working meanwhile. */
class Wipe {
  constructor(
    private readonly db: Database,
    private readonly file: number,
    private readonly warn: (message: string) => void,
  ) {}

  /** Only with the write lock is a header sure to be whole. */
  #withPages<T>(work: (pages: Scrubber) => T): Promise<T> {
    return this.db.withLock(() => work(new Scrubber(this.file, readHeaders(this.file).latest)));
  }

  async run(): Promise<void> {
    const { db, file } = this;
    const { ino: inode } = fstatSync(file);
    // This process's locks and snapshots say nothing of another file's pages.
    if (inode !== db.inode)
      throw new TroupeError("STORE_UNAVAILABLE", `The store in ${db.folder} has been replaced since it was opened.`);
    const { journals } = removalsIn(db.refresh());
    const stored = lastWipeOf(db);
    const last = stored?.inode === inode ? stored : { commit: 0, lost: 0 };
    const marked = new Set<number>();
    let seen = 0;

    // Most of the work needs no lock. What is left for it is the stale keys, and what has been written meanwhile.
    await db.withSnapshot(async () => {
      const pages = await this.#withPages((each) => each);
      seen = pages.header.commit;
      await inTurns(pages.scrub(last.commit <= seen ? last.commit : 0, marked, false));
    });
    const commit = await this.#withPages((pages) => {
      finish(pages.scrub(seen, marked, true));
      return pages.header.commit;
    });

    // From that commit on the pages in use are clean, and so are their later copies.
    await this.#awaitReaders(commit);
    for (let next: number | undefined = 0; next !== undefined;) next = await this.#blankFreePages(next);
    const lost = await this.#blankLostPages(last.lost);
    await promisify(fdatasync)(file);
    await db.write(() => db.put(WIPED, encodeRecord<Wiped>({ commit, journals, lost, inode })));
  }

  async #awaitReaders(commit: number): Promise<void> {
    const began = performance.now();
    for (let looks = 0, hasWarned = false; ; looks++) {
      const behind = this.db.readers().find((reader) => (reader.commit ?? commit) < commit);
      if (!behind) return;
      if (!hasWarned && performance.now() - began > SLOW_READER_MS) {
        hasWarned = true;
        this.warn(
          `Erasing waits for process ${behind.pid}, which still reads the store as it was. Is it suspended, or making a backup?`,
        );
      }
      await delay(backoffMs(READER_LOOKS, looks));
    }
  }

  /** Gives the page at which to go on. One that has left the free list meanwhile has been overwritten whole. */
  #blankFreePages(from: number): Promise<number | undefined> {
    return this.#withPages((pages) => {
      const { commit, pageBytes, lastPage } = pages.header;
      const free = pages.freePages(Math.min(commit, ...this.db.readers().map((reader) => reader.commit ?? commit)));
      for (let first = free.indexOf(1, from), left = FREE_PAGES_PER_LOCK; first >= 0; first = free.indexOf(1, first)) {
        if (left === 0) return first;
        let end = first + 1;
        while (free[end] === 1 && end - first < left) end++;
        pages.blank(first * pageBytes, end * pageBytes);
        left -= end - first;
        first = end;
      }
      // A commit that was cut short may have written past the last page.
      pages.blank((lastPage + 1) * pageBytes, Infinity);
      return undefined;
    });
  }

  /** Gives their count. They are looked for only if it has changed. */
  async #blankLostPages(known: number): Promise<number> {
    let count = known;
    await this.db.withSnapshot(async () => {
      const pages = await this.#withPages((each) => each);
      count = pages.countLost();
      if (count === known) return;
      const { pageBytes } = pages.header;
      const lost = await inTurns(pages.findLost());
      await this.#withPages((now) => {
        // A process remembers free pages that it has failed to list, and may have used or listed them since.
        const stillLost = now.header.commit === pages.header.commit ? undefined : new Set(finish(now.findLost()));
        for (const page of lost) if (stillLost?.has(page) ?? true) now.blank(page * pageBytes, (page + 1) * pageBytes);
      });
    });
    return count;
  }
}

function finish<T>(work: Generator<void, T>): T {
  for (;;) {
    const { done, value } = work.next();
    if (done) return value;
  }
}

export function wiperOf(db: Database, warn: (message: string) => void): NonNullable<Backend["wipe"]> {
  const wipes = new SerialQueue();
  const path = storeFileIn(db.folder);
  async function wipe(): Promise<void> {
    // A shrink that was cut short may have left a copy.
    rmSync(shrunkFileIn(db.folder), { force: true });
    const file = openSync(path, "r+");
    try {
      await new Wipe(db, file, warn).run();
    } catch (error) {
      if (!(error instanceof Damage)) throw storeError(db.folder, error);
      throw new TroupeError("STORE_CORRUPT", `${path} is damaged, and so cannot be wiped: ${error.message}.`);
    } finally {
      closeSync(file);
    }
  }

  return ({ ifOwed = false } = {}) =>
    wipes.run(async () => {
      if (ifOwed && (lastWipeOf(db)?.journals ?? 0) >= removalsIn(db).journals) return false;
      if (CAN_INSPECT) await wipe();
      else if (!ifOwed) warn(`On this processor, erased bytes stay in ${path} until LMDB reuses their pages.`);
      return CAN_INSPECT;
    });
}
