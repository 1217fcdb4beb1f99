import { closeSync, openSync, rmSync, statfsSync, statSync, writeSync } from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";
import { isObject, messageOf, TroupeError } from "#core";

export const storeFileIn = (folder: string): string => join(folder, "store.mdb");

export const OWNER_ONLY = 0o600;
export const OWNER_ONLY_FOLDER = 0o700;

const FULL = new Set<unknown>(
  (["ENOSPC", "EDQUOT", "EFBIG"] as const).flatMap((name) => [name, constants.errno[name]]),
);

export const saysFull = (error: unknown): boolean => isObject(error) && "code" in error && FULL.has(error.code);

/** LMDB reports a write that only partly fits as a plain I/O error. A trial write just past its size tells why. */
function cannotGrow(folder: string): boolean {
  const trial = `${storeFileIn(folder)}-trial-${process.pid}`;
  let file: number | undefined;
  try {
    const { size } = statSync(storeFileIn(folder));
    const bytes = Buffer.alloc(256 * 1024);
    file = openSync(trial, "w", OWNER_ONLY);
    return writeSync(file, bytes, 0, bytes.length, size) < bytes.length;
  } catch (error) {
    return saysFull(error);
  } finally {
    if (file !== undefined) {
      closeSync(file);
      rmSync(trial, { force: true });
    }
  }
}

/** In bytes. Both are `Infinity` where the system does not report them. */
export function spaceOn(folder: string): { free: number; total: number } {
  try {
    const { bavail, bfree, blocks, bsize } = statfsSync(folder);
    // Some file systems keep a part for root.
    if (blocks > 0) return { free: (process.getuid?.() === 0 ? bfree : bavail) * bsize, total: blocks * bsize };
  } catch {
    // The same as for a file system that states no size.
  }
  return { free: Infinity, total: Infinity };
}

export function fullError(folder: string, cause?: unknown): TroupeError {
  const problem = `The disk that holds ${folder} is full. Free some space, or prune old runs; nothing stored is lost.`;
  return new TroupeError("STORE_FULL", problem, { cause });
}

export function storeError(folder: string, cause: unknown): TroupeError {
  if (cause instanceof TroupeError) return cause;
  if (/MDB_(?:CORRUPTED|PAGE_NOTFOUND|INVALID)/.test(messageOf(cause)))
    return new TroupeError("STORE_CORRUPT", `${storeFileIn(folder)} is damaged: ${messageOf(cause)}`, { cause });
  if (saysFull(cause) || cannotGrow(folder)) return fullError(folder, cause);
  return new TroupeError("STORE_FAILED", `Cannot use the store in ${folder}: ${messageOf(cause)}`, { cause });
}
