// What the programs on the board share.
import { readFileSync, writeSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { inspect, isDeepStrictEqual } from "node:util";

/** By the board's own clock, which stands still while a busy host keeps it waiting. */
export const PATIENCE_MS = 120_000;

export const readPlan = () => JSON.parse(readFileSync("/dev/vdb", "utf8"));

/** Tells the host. One write is one line, whatever else prints to the console. */
export const report = (fact) => void writeSync(1, `@@${JSON.stringify(fact)}@@\n`);

/** Waits until `read` gives this value. */
export async function until(read, expected, { withinMs = PATIENCE_MS, everyMs = 50 } = {}) {
  for (const deadline = performance.now() + withinMs; ; await delay(everyMs)) {
    const isLast = performance.now() > deadline;
    const actual = await read();
    if (isDeepStrictEqual(actual, expected)) return;
    if (isLast) throw new Error(`After ${withinMs / 1000} s, ${inspect(actual)} is still not ${inspect(expected)}.`);
  }
}
