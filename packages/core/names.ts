import { hash } from "node:crypto";
import { TroupeError } from "./errors.ts";
import { beginWork, countWork, endWork } from "./values/long-work.ts";

const MAX_NAME_LENGTH = 1024;

/** Why `name` cannot name a run, executor, step or signal; nothing if it can. */
export function nameProblem(name: unknown): string | undefined {
  if (typeof name !== "string" || name === "") return "must be a non-empty string";
  if (name.length > MAX_NAME_LENGTH) return `must be at most ${MAX_NAME_LENGTH} characters long`;
  if (/[\p{Cc}\p{Cs}]/u.test(name)) return "must not hold control characters or broken Unicode";
  return undefined;
}

export function checkName(what: string, name: unknown): asserts name is string {
  const problem = nameProblem(name);
  if (problem) throw new TroupeError("INVALID_ARGUMENT", `${what} ${problem}.`);
}

export function checkDuration(what: string, ms: unknown): asserts ms is number {
  if (typeof ms !== "number" || !Number.isFinite(ms)) {
    throw new TroupeError("INVALID_ARGUMENT", `${what} must be a number of milliseconds, not ${String(ms)}.`);
  }
}

export function digest(data: string | Uint8Array): string {
  beginWork();
  try {
    countWork(data.length);
    return hash("sha256", data, "base64url");
  } finally {
    endWork();
  }
}

/** Stands for a name in subjects and store keys: short, and free of any character that is syntax there. */
export function storageKey(name: string): string {
  return /^[\w-]{1,64}$/.test(name) ? name : `=${digest(name)}`;
}

export const quote = (name: string): string => JSON.stringify(name);

/** The folder beside an embedded store in which extensions keep files of their own. Users have it on disk under this name. */
export const SIDE_FOLDER = "edge";
