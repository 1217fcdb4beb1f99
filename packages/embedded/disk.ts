import { closeSync, openSync, rmSync, statfsSync, statSync, writeSync } from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";
import { isObject, messageOf, TroupeError } from "#core";

export const storeFileIn = (folder: string): string => join(folder, "store.mdb");

const FULL = new Set<unknown>(
  (["ENOSPC", "EDQUOT", "EFBIG"] as const).flatMap((name) => [name, constants.errno[name]]),
);

const saysFull = (error: unknown) => isObject(error) && "code" in error && FULL.has(error.code);

/** LMDB reports a write that only partly fits as a plain I/O error. A trial write just past its size tells why. */
function cannotGrow(folder: string): boolean {
  const trial = join(folder, `trial-${process.pid}`);
  let file: number | undefined;
  try {
    const { size } = statSync(storeFileIn(folder));
    const bytes = Buffer.alloc(256 * 1024);
    file = openSync(trial, "w");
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

export function freeBytes(folder: string): number {
  try {
    const { bavail, bsize } = statfsSync(folder);
    return bavail * bsize;
  } catch {
    return Infinity;
  }
}

export function storeError(folder: string, cause: unknown): TroupeError {
  if (cause instanceof TroupeError) return cause;
  if (saysFull(cause) || cannotGrow(folder)) {
    const problem = `The disk that holds ${folder} is full. Free some space; nothing stored is lost.`;
    return new TroupeError("STORE_FULL", problem, { cause });
  }
  return new TroupeError("STORE_FAILED", `Cannot use the store in ${folder}: ${messageOf(cause)}`, { cause });
}
