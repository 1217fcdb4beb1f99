import {
  decodeRecord,
  encodeRecord,
  type Entry,
  type Position,
  type RunState,
  type RunSummary,
  statusOf,
  summarize,
} from "#core";

/** One append. It carries a summary unless the run is running, so that listing runs seldom has to fold one. */
export interface Batch {
  /** How many entries the run had before these, by which a reader sees that some were trimmed. */
  n: number;
  entries: Entry[];
  summary?: RunSummary;
  /** Without a summary: as in the state, so that the index can tell whether the summary that it has still holds. */
  relistedAt?: number;
}

export interface Waypoint {
  position: Position;
  state: Uint8Array;
}

export interface Checkpoint extends Waypoint {
  /** How much journal lies before it. */
  untrimmedBytes: number;
  /** Large values whose records have been trimmed, and which were still needed then. */
  kept: string[];
  /** The checkpoints just before it, the latest first, if they are small. A fork near the end starts from one. */
  earlier?: Waypoint[];
}

/** `state` is the run's after these entries. */
export function encodeBatch(entries: Entry[], state: RunState): Uint8Array {
  const n = state.entries - entries.length;
  if (statusOf(state) !== "running") return encodeRecord<Batch>({ n, entries, summary: summarize(state) });
  const { relistedAt } = state;
  return encodeRecord<Batch>(relistedAt === undefined ? { n, entries } : { n, entries, relistedAt });
}

export const decodeBatch = (bytes: Uint8Array, run: string): Batch =>
  decodeRecord<Batch>(bytes, `The journal of run ${run}`, "entries");

export const encodeCheckpoint = (checkpoint: Checkpoint): Uint8Array => encodeRecord(checkpoint);

export const decodeCheckpoint = (bytes: Uint8Array, run: string): Checkpoint =>
  decodeRecord<Checkpoint>(bytes, `The checkpoint of run ${run}`, "state");
