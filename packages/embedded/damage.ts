import { closeSync, openSync, readSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { TroupeError } from "#core";

/** A store begins with two pages that describe it. */
const SMALLEST_BYTES = 2 * 4096;

const damaged = (path: string) => new TroupeError("STORE_CORRUPT", `${path} is damaged, or was cut short.`);

/** LMDB crashes the process on a file that is not its own, so its mark is checked first. */
export function checkStoreFile(path: string): void {
  const size = statSync(path, { throwIfNoEntry: false })?.size;
  if (!size) return;
  const header = Buffer.alloc(64);
  const file = openSync(path, "r");
  readSync(file, header);
  closeSync(file);
  if (!header.includes("dec0efbe", 0, "hex")) throw new TroupeError("STORE_CORRUPT", `${path} is not a Troupe store.`);
  if (size < SMALLEST_BYTES) throw damaged(path);
}

const READ_MS = 20_000;
/** Only a write reads the list of free pages, which is often what lies last in the file. This one is undone. */
const READ_ALL = `
  const [, lmdb, path] = process.argv;
  const { open, ABORT } = require(lmdb);
  const db = open({ path, encoding: "binary", overlappingSync: false });
  for (const row of db.getRange());
  db.transactionSync(() => (db.putSync(["probe"], Buffer.alloc(2 ** 20)), ABORT));`;
/** Any other signal came from outside, and says nothing of the store. */
const CRASHES = new Set(["SIGBUS", "SIGSEGV", "SIGABRT"]);

/** LMDB crashes on a file that was cut short, so another process reads it first, for as long as we can wait. */
export async function checkPages(path: string): Promise<void> {
  checkStoreFile(path);
  if (statSync(path).size === 0) return;
  const { execFile } = await import("node:child_process");
  const args = ["--eval", READ_ALL, createRequire(import.meta.url).resolve("lmdb"), path];
  const isDamaged = await new Promise<boolean>((resolve) =>
    execFile(process.execPath, args, { timeout: READ_MS }, (error, _, stderr) =>
      resolve(CRASHES.has(error?.signal ?? "") || /MDB_(CORRUPTED|PAGE_NOTFOUND|INVALID)/.test(stderr)),
    ),
  );
  if (isDamaged) throw damaged(path);
}
