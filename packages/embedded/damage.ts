import { closeSync, existsSync, openSync, readSync, rmSync, statSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { TroupeError } from "#core";
import type { Database } from "./database.ts";
import { storeFileIn } from "./disk.ts";
import { Damage, inspect, readHeaders } from "./pages.ts";
import { markerFileIn } from "./clean-marker.ts";
import { failsTrialRead } from "./trial-read.ts";

/** On other processors LMDB lays out its pages in a way that `inspect` does not know. */
export const CAN_INSPECT = process.arch === "x64" || process.arch === "arm64";
/** A store begins with two pages that describe it. */
const SMALLEST_BYTES = 2 * 4096;
/** Up to this size, a check takes so little time that every opening has one. */
const ALWAYS_CHECKED_BYTES = 4 * 2 ** 20;
const ATTEMPTS = 3;
const RETRY_MS = 10;

const damaged = (path: string, problem: string) =>
  new TroupeError("STORE_CORRUPT", `${path} is damaged, or was cut short: ${problem}.`);

function withFile<T>(path: string, use: (file: number) => T): T {
  const file = openSync(path, "r");
  try {
    return use(file);
  } finally {
    closeSync(file);
  }
}

function startOf(path: string): Buffer {
  const bytes = Buffer.alloc(64);
  withFile(path, (file) => readSync(file, bytes));
  return bytes;
}

/** A header that another process is just writing looks damaged, so only what shows every time counts. */
async function confirm(path: string, check: (file: number) => unknown): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    try {
      return void withFile(path, check);
    } catch (error) {
      if (!(error instanceof Damage)) throw error;
      if (attempt === ATTEMPTS) throw damaged(path, error.message);
      await delay(RETRY_MS);
    }
  }
}

/** Whether anything was ever stored here. LMDB's lock file has the number of the last commit in its second 8 bytes. */
function hasHeldData(folder: string): boolean {
  const lock = `${storeFileIn(folder)}-lock`;
  return existsSync(markerFileIn(folder)) || (existsSync(lock) && startOf(lock).readUInt32LE(8) > 0);
}

/** LMDB crashes the process on a file that is not its own, and takes an empty one for a new store. So this comes first. */
export async function checkHeaders(folder: string): Promise<void> {
  const path = storeFileIn(folder);
  // In this order, a store that another process is just making does not look emptied.
  const hadData = hasHeldData(folder);
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) return hadData ? rmSync(markerFileIn(folder), { force: true }) : undefined;
  if (stats.size === 0) {
    if (hadData) throw damaged(path, "it is empty");
    return;
  }
  if (!startOf(path).includes("dec0efbe", 0, "hex"))
    throw new TroupeError("STORE_CORRUPT", `${path} is not a Troupe store, or its start is damaged.`);
  if (CAN_INSPECT) await confirm(path, readHeaders);
  else if (stats.size < SMALLEST_BYTES) throw damaged(path, "it ends too soon");
}

export interface CheckOptions {
  /** Checks even a large store that nothing but Troupe has changed. */
  thorough: boolean;
  /** Whether a live node works on the store. It checked the file when it began, and keeps changing it. */
  inUse: boolean;
}

/** Must come before the first row is read. */
export async function checkPages(folder: string, db: Database, { thorough, inUse }: CheckOptions): Promise<void> {
  const path = storeFileIn(folder);
  const { size } = statSync(path);
  // A sound file can end before its last page too, if that page is free.
  const endsEarly = () => db.allottedBytes > statSync(path).size;
  if (!CAN_INSPECT) {
    if ((thorough || endsEarly()) && (await failsTrialRead(path))) throw damaged(path, "it cannot be read");
    return;
  }
  const isTrusted = size > ALWAYS_CHECKED_BYTES && (db.marker.matches() || (inUse && !endsEarly()));
  if (isTrusted && !thorough) return;
  await db.withSnapshot(() => confirm(path, inspect));
  db.marker.renew();
}
