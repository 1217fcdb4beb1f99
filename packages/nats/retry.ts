import { setTimeout as delay } from "node:timers/promises";
import type { Connection } from "./connection.ts";
import { storeError } from "./errors.ts";

/** An election takes up to 9 s, and a split vote needs a second one. */
export const ELECTION_TIMEOUT_MS = 20_000;
const PAUSE_MS = 200;

/** Repeats an operation that is safe to repeat, for as long as a cluster may take to choose a leader. */
export async function retryDuringElection<T>({ nats }: Connection, operation: () => Promise<T>): Promise<T> {
  for (const deadline = performance.now() + ELECTION_TIMEOUT_MS; ;) {
    try {
      return await operation();
    } catch (cause) {
      const error = storeError(cause);
      if (error.code !== "STORE_UNAVAILABLE" || nats.isClosed() || performance.now() > deadline) throw error;
      await delay(PAUSE_MS * (1 + Math.random()));
    }
  }
}
