// What a step does. Every system calls these same functions.
import { createHash } from "node:crypto";

export const ENTRY_LENGTH = 1024;

/** Counts calls, so that a skipped or repeated step fails the check. */
export const tally = { steps: 0 };

export function increment(n) {
  tally.steps++;
  return n + 1;
}

export const range = (from, length) => Array.from({ length }, (_, index) => from + index);

/** Calls `work` with each number below `count`, with at most `width` calls in flight. */
export async function inLanes(count, width, work) {
  let next = 0;
  const lane = async () => {
    while (next < count) await work(next++);
  };
  await Promise.all(Array.from({ length: width }, lane));
}

export const sum = (numbers) => numbers.reduce((total, n) => total + n, 0);

/** Random base64 that the check can make again. */
export function entry(n) {
  return createHash("shake256", { outputLength: (ENTRY_LENGTH * 3) / 4 })
    .update(String(n))
    .digest("base64");
}

/** Stands for a list in a result, so that the list is not stored once more. */
export const digest = (list) => createHash("sha256").update(list.join()).digest("hex");
