import { setTimeout as delay } from "node:timers/promises";
import type { RootDatabase } from "lmdb";
import { withoutOffers } from "./commit-thread.ts";
import { OWNER_ONLY, storeFileIn } from "./disk.ts";
import { lmdb } from "./rows.ts";

const ATTEMPTS = 50;
const LONGEST_PAUSE_MS = 40;

/** What the library gives with `asClass`, which its types leave out. */
interface StoreClass {
  new (name: null, options: { isRoot: true }): RootDatabase;
  prototype: RootDatabase;
}

export const optionsFor = (folder: string) =>
  ({
    path: storeFileIn(folder),
    encoding: "binary",
    // Otherwise a commit resolves, and other processes see it, before it is on disk.
    overlappingSync: false,
    eventTurnBatching: false,
    permissionsMode: OWNER_ONLY,
  }) as const;

/**
 * The last process to close an LMDB file destroys its locks. One that opens the file at that moment finds them dead, and
 * they stay so for everyone until it has let go. The library's own `open` cannot let go after that failure, so this
 * opens the file first, until the locks work, and holds it while `open` runs.
 */
export async function withWorkingLocks<T>(folder: string, open: () => T): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    const Store = lmdb().open({ ...optionsFor(folder), asClass: true } as never) as unknown as StoreClass;
    let probe: RootDatabase | undefined;
    try {
      probe = withoutOffers(() => new Store(null, { isRoot: true }));
      return open();
    } catch (error) {
      if (probe || attempt === ATTEMPTS || !/^Invalid argument/.test((error as Error).message)) throw error;
    } finally {
      await (probe ? probe.close() : Store.prototype.close.call({ isRoot: true }));
    }
    // At random, so that processes which wait for each other do not keep the dead locks open in turn.
    await delay(Math.random() * LONGEST_PAUSE_MS);
  }
}

/** Where a shrink writes the file that will take the store's place. */
export const shrunkFileIn = (folder: string): string => `${storeFileIn(folder)}-shrunk`;

export interface Reader {
  pid: number;
  /** The one that it is reading, if any. */
  commit: number | undefined;
}

/** Everyone who has the store open and has read it, in any process that is alive. */
export function readersOf(db: Pick<RootDatabase, "readerCheck" | "readerList">): Reader[] {
  db.readerCheck();
  return [...db.readerList().matchAll(/^ *(\d+) +\w+ +(\d+|-)$/gm)].map(([, pid, commit]) => ({
    pid: Number(pid),
    commit: commit === "-" ? undefined : Number(commit),
  }));
}
