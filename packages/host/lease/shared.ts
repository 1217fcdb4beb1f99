import type { NatsOptions } from "#nats";

/** What a node shares with the thread that keeps its lease. */
export interface KeeperData {
  nats: Omit<NatsOptions, "warn">;
  notice: { subject: string; bytes: Uint8Array };
  /** When the event loop was first found blocked, and until when that is the kernel's doing. Both are by `now`. */
  times: BigInt64Array;
}

export const [SINCE, UNTIL] = [0, 1];

/** Milliseconds on a clock that all threads share, and that nobody sets. */
export const now = (): bigint => process.hrtime.bigint() / 1_000_000n;
