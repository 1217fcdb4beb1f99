import { setTimeout as sleep } from "node:timers/promises";

/** Waits that grow with each failure in a row. */
export interface Backoff {
  firstMs: number;
  longestMs: number;
  /** Default: 2. */
  factor?: number;
}

/** The wait after a failure, given how many came straight before it. */
export const backoffMs = ({ firstMs, longestMs, factor = 2 }: Backoff, earlierFailures: number): number =>
  Math.min(firstMs * factor ** earlierFailures, longestMs);

/** Waits, and gives `false` as soon as the signal aborts. With `ref: false`, the wait does not keep the process alive. */
export const pause = (ms: number, options?: { signal?: AbortSignal; ref?: boolean }): Promise<boolean> =>
  sleep(ms, true, options).catch(() => false);

/** Waits for `work`, and gives nothing if that takes longer than `ms`. */
export function atMost<T>(ms: number, work: Promise<T>): Promise<T | undefined> {
  let timer: NodeJS.Timeout | undefined;
  const over = new Promise<undefined>(
    (resolve) => (timer = setTimeout(() => resolve(undefined), Math.min(ms, 2 ** 31 - 1))),
  );
  return Promise.race([work, over]).finally(() => clearTimeout(timer));
}
