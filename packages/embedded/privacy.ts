import {
  appendFileSync,
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  statSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { SIDE_FOLDER } from "#core";
import { OWNER_ONLY, OWNER_ONLY_FOLDER, storeFileIn } from "./disk.ts";

const HEADING = "# Troupe's data, which is private.";
/** What Troupe puts into a store's folder. */
const OWN_NAME = new RegExp(`^(?:store\\.mdb(?:-.+)?|nodes|watchers|${SIDE_FOLDER})$`);
/** The user's own folder may have a `nodes` too, so these name only the files, which have a process's id in their names. */
const PATTERNS = ["/store.mdb", "/store.mdb-*", "/nodes/[0-9]*-????????????*", "/watchers/*.[0-9]*-????????????"];

/** A file of another user's, or a full disk, is no reason to refuse the store. */
function ifPossible(change: () => void): void {
  try {
    change();
  } catch {
    // The next opening tries again.
  }
}

const restrict = (path: string, mode: number) =>
  ifPossible(() => {
    if (statSync(path).mode & 0o077) chmodSync(path, mode);
  });

function ignoredIn(folder: string): string[] {
  const path = join(folder, ".gitignore");
  return existsSync(path) ? readFileSync(path, "utf8").split(/\r?\n/) : [];
}

const ignoresAll = (lines: string[]) => lines.includes(HEADING) && lines.includes("*");

/** Adds the patterns to the folder's `.gitignore`, once. */
function ignoreInGit(folder: string, patterns: string[]): void {
  ifPossible(() => {
    const lines = ignoredIn(folder);
    const missing = patterns.filter((pattern) => !lines.includes(pattern));
    if (missing.length === 0 || ignoresAll(lines)) return;
    appendFileSync(
      join(folder, ".gitignore"),
      `${lines.some(Boolean) ? "\n" : ""}${[HEADING, ...missing].join("\n")}\n`,
    );
  });
}

/** Whether an existing folder is there for the store alone, as one is that an earlier release made. */
function isStoresOwn(folder: string): boolean {
  if (realpathSync(folder) === realpathSync(".")) return false;
  if (basename(folder) === ".troupe") return true;
  const names = readdirSync(folder);
  return names.includes("store.mdb") && names.every((name) => OWN_NAME.test(name));
}

/** Makes the folder if need be, and hides the store from other users and from git. The user's own files stay as they are. */
export function makePrivate(folder: string): void {
  mkdirSync(dirname(folder), { recursive: true });
  let isOwn = mkdirSync(folder, { recursive: true, mode: OWNER_ONLY_FOLDER }) !== undefined;
  ifPossible(() => (isOwn ||= isStoresOwn(folder)));
  if (isOwn) restrict(folder, OWNER_ONLY_FOLDER);
  for (const suffix of ["", "-lock"]) restrict(storeFileIn(folder) + suffix, OWNER_ONLY);
  ignoreInGit(folder, isOwn ? ["*"] : PATTERNS);
}

/** Makes a folder for an extension's own files, and has git pass over those that the patterns name. */
export function makePrivateFolder(folder: string, patterns: string[]): void {
  mkdirSync(folder, { recursive: true, mode: OWNER_ONLY_FOLDER });
  ifPossible(() => {
    if (!ignoresAll(ignoredIn(dirname(folder)))) ignoreInGit(folder, patterns);
  });
}
