import { invalid, refuseUnknown } from "#actors/common";
import type { Trigger } from "#core";
import { clock, type Tick } from "./clock.ts";

export interface IntervalOptions {
  everyMs: number;
  /** Default: `interval:` and `everyMs`. */
  id?: string;
}

const SHORTEST_MS = 10;

/** Fires at every multiple of `everyMs` since 1970, so that all nodes agree on the ticks. */
export function interval(options: IntervalOptions): Trigger<Tick> {
  const { everyMs, id = `interval:${everyMs}`, ...others } = { ...options };
  refuseUnknown("interval", others);
  if (!Number.isSafeInteger(everyMs) || everyMs < SHORTEST_MS) {
    throw invalid(`An interval's everyMs must be a whole number, at least ${SHORTEST_MS}.`);
  }
  const ticksUntil = (time: number) => Math.floor(time / everyMs);
  return clock(id, {
    next: (after) => (ticksUntil(after) + 1) * everyMs,
    count: (after, until) => ticksUntil(until) - ticksUntil(after),
  });
}
