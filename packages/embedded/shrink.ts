import { closeSync, fchownSync, fstatSync, fsyncSync, openSync, renameSync, rmSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { RootDatabase } from "lmdb";
import { TroupeError } from "#core";
import { openEmbedded, storeExists } from "./backend.ts";
import { withoutOffers } from "./commit-thread.ts";
import { CAN_INSPECT } from "./damage.ts";
import { storeError, storeFileIn } from "./disk.ts";
import { optionsFor, readersOf, shrunkFileIn, withWorkingLocks } from "./opening.ts";
import { readHeaders, renumberCommits } from "./pages.ts";
import { bytesOfKey, lmdb } from "./rows.ts";
import { WIPED } from "./wipe.ts";

/** The file's size, in bytes. */
interface ShrinkReport {
  before: number;
  after: number;
}

type Raw = RootDatabase<Buffer, Buffer>;

const BYTES_PER_COMMIT = 16 * 2 ** 20;

const openRaw = (folder: string, path = storeFileIn(folder)): Raw =>
  withoutOffers(() => lmdb().open<Buffer, Buffer>({ ...optionsFor(folder), path, keyEncoding: "binary" }));

const inUse = (folder: string) =>
  new TroupeError(
    "STORE_IN_USE",
    `The store in ${folder} can shrink only while no other process has it open. Nothing has changed.`,
  );

function withFile<T>(path: string, use: (file: number) => T, flags = "r"): T {
  const file = openSync(path, flags);
  try {
    return use(file);
  } finally {
    closeSync(file);
  }
}

const commitOf = (path: string) => withFile(path, (file) => readHeaders(file).latest.commit);

async function copyRows(source: Raw, folder: string): Promise<void> {
  const copy = openRaw(folder, shrunkFileIn(folder));
  const wiped = bytesOfKey(WIPED);
  try {
    const rows = source.getRange()[Symbol.iterator]();
    for (let row = rows.next(); !row.done; await nextTurn()) {
      copy.transactionSync(() => {
        for (let bytes = 0; !row.done && bytes < BYTES_PER_COMMIT; row = rows.next()) {
          const { key, value } = row.value;
          if (!wiped.equals(key)) copy.putSync(key, value, { append: true });
          bytes += key.length + value.length;
        }
      });
    }
  } finally {
    await copy.close();
    rmSync(`${shrunkFileIn(folder)}-lock`, { force: true });
  }
}

/**
 * The copy takes the store's place only if nobody else has it open. One who opens it after that look removes the copy,
 * and so stops the move, or else sees that the file is another and opens it again.
 */
async function replaceByCopy(source: Raw, folder: string, inode: number): Promise<void> {
  const [path, copy] = [storeFileIn(folder), shrunkFileIn(folder)];
  const [first] = source.getRange({ limit: 1 });
  const checkAlone = () => {
    if (readersOf(source).length > 1 || statSync(path).ino !== inode) throw inUse(folder);
  };
  checkAlone();
  if (!first) return;
  let commit = commitOf(path);
  source.resetReadTxn();
  await copyRows(source, folder);

  // The lock file stays, and it has the number of the last commit. So the copy's last must get that number.
  const copied = commitOf(copy);
  const touch = () => source.putSync(first.key, source.getBinary(first.key) ?? first.value);
  for (; commit < copied || (commit - copied) % 2 === 1; commit++) source.transactionSync(touch);
  withFile(
    copy,
    (file) => {
      renumberCommits(file, commit - copied);
      const { uid, gid } = statSync(path);
      if (fstatSync(file).uid !== uid) fchownSync(file, uid, gid);
      fsyncSync(file);
    },
    "r+",
  );
  checkAlone();
  if (commitOf(path) !== commit) throw inUse(folder);
  renameSync(copy, path);
  withFile(folder, fsyncSync);
}

/** Writes the store's file anew, without its free pages. It needs room for that copy, and the store to itself. */
export async function shrinkStore(data: string): Promise<ShrinkReport> {
  const folder = resolve(data);
  const path = storeFileIn(folder);
  if (!storeExists(folder)) throw new TroupeError("FILE_NOT_FOUND", `${folder} holds no store.`);
  if (!CAN_INSPECT || process.platform === "win32")
    throw new TroupeError(
      "STORE_FAILED",
      "A store cannot shrink on this system. Back it up, and restore it into an empty folder.",
    );
  await (await openEmbedded({ data, warn: () => undefined, thorough: true })).close();

  const { size: before, ino } = statSync(path);
  const source = await withWorkingLocks(folder, () => openRaw(folder));
  try {
    await replaceByCopy(source, folder, ino);
  } catch (error) {
    throw (error as NodeJS.ErrnoException).code === "ENOENT" ? inUse(folder) : storeError(folder, error);
  } finally {
    rmSync(shrunkFileIn(folder), { force: true });
    await source.close();
  }
  return { before, after: statSync(path).size };
}
