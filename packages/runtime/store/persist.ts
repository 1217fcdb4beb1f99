import { isLasting, messageOf } from "#core";
import { backoffMs, pause } from "#io";
import type { Environment } from "../environment.ts";

const RETRY = { firstMs: 50, longestMs: 2000 };

/**
 * Repeats a store operation until it succeeds, or is no longer wanted and gives nothing. Work that is done is worth
 * waiting for: giving up on saving it would mean doing it again. Those who await the run hear of a full or damaged store.
 */
export async function persist<T>(
  { feed, logger }: Environment,
  run: string,
  wanted: () => boolean,
  operation: () => Promise<T>,
): Promise<{ value: T } | undefined> {
  for (let failures = 0; wanted(); failures++) {
    try {
      return { value: await operation() };
    } catch (error) {
      if (!wanted()) break;
      const heard = isLasting(error) && feed.failEverywhere(run, error);
      if (failures === 0 && !heard) logger().warn({ run }, `Waiting for the store: ${messageOf(error)}`);
      await pause(backoffMs(RETRY, failures), { ref: false });
    }
  }
  return undefined;
}
