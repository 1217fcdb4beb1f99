import type { Checkpoints, Journal, JournalRecord, Position, QueuedCommand } from "./ports.ts";

/**
 * All that a store holds, for a backup to read while the store works. Without `stream` it shows one moment, whatever
 * is written or removed later. Its lists are read in pages, and may come in any order.
 */
export interface Snapshot {
  readonly journal: Pick<Journal, "read">;
  readonly checkpoints: Pick<Checkpoints, "load">;
  readonly blobs: SnapshotTable;
  readonly pins: SnapshotTable;
  readonly receipts: SnapshotTable;
  /** Set where the store cannot show one moment. */
  readonly stream?: JournalStream;
  /** Those that have a journal. With `stream`, it may also name some that began after the cut. */
  runs(): AsyncIterable<string>;
  /** Timers, and the commands that are not yet acknowledged, but not the backlog. With `stream`, a later call gives those that have come since. */
  queued(): AsyncIterable<Queued>;
  registers(): AsyncIterable<{ name: string; bytes: Uint8Array }>;
  close(): void;
}

/** A command, or with `at` a timer. */
export interface Queued extends QueuedCommand {
  at?: number;
}

export interface SnapshotTable {
  keys(): AsyncIterable<{ run: string; key: string }>;
  get(run: string, key: string): Promise<Uint8Array | undefined>;
}

/** All journals in one order, so that one position cuts them all at the same moment. */
export interface JournalStream {
  /** The position of the last record. */
  end(): Promise<Position>;
  /** The same. From now on the snapshot lists only the large values, pins and receipts that were stored before this resolved. */
  cut(): Promise<Position>;
  records(after: Position, until: Position): AsyncIterable<JournalRecord & { run: string }>;
}
