import {
  decodeRecord,
  encodeRecord,
  type Entry,
  incarnationOf,
  type Position,
  type RunState,
  type RunSummary,
  statusOf,
  storageKey,
  summarize,
} from "#core";
import { type NeededCode, watchedCodeOf } from "../cluster/code.ts";

/** One append. It carries a summary unless the run is running, so that listing runs seldom has to fold one. */
export interface Batch {
  /** How many entries the run had before these, by which a reader sees that some were trimmed. */
  n: number;
  /** The run's incarnation. Format 1 has none. */
  of?: string;
  entries: Entry[];
  summary?: RunSummary;
  /** With a summary, the code that the run needs, unless it has ended or any node can compile it. */
  code?: NeededCode;
  /** Without a summary: as in the state, so that the index can tell whether the summary that it has still holds. */
  relistedAt?: number;
  /** Set if the run has an open question after these entries. Format 1 does not say. */
  asks?: true;
  /** Set on the tombstone of an erased run, which has no entries. */
  erased?: Erasure;
}

export interface Erasure {
  /** Set if the run's time had come. Nobody waits for it then, so its bytes need not be overwritten at once. */
  expired?: true;
  /** Set if what is in its queue is for the next run of its id. */
  keepsCommands?: true;
}

/** It names the run only by its key, and is due at once, so that a node finishes what its writer may not. */
export function erasedSummary(run: string): RunSummary {
  return { id: run, workflow: "", status: "cancelled", createdAt: 0, updatedAt: 0, pruned: true, expiresAt: 0 };
}

/** The storage key of a run that the index lists. */
export const keyOfListed = ({ id, expiresAt }: RunSummary): string => (expiresAt === 0 ? id : storageKey(id));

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

export const asksIn = ({ questions, actorQuestions, ending }: RunState): { asks: true } | undefined =>
  questions.size + (actorQuestions?.size ?? 0) > 0 && !ending ? { asks: true } : undefined;

/** `state` is the run's after these entries. */
export function encodeBatch(entries: Entry[], state: RunState): Uint8Array {
  const batch = { n: state.entries - entries.length, of: incarnationOf(state), entries, ...asksIn(state) };
  if (statusOf(state) !== "running") {
    const code = watchedCodeOf(state);
    return encodeRecord<Batch>({ ...batch, summary: summarize(state), ...(code && { code }) });
  }
  const { relistedAt } = state;
  return encodeRecord<Batch>(relistedAt === undefined ? batch : { ...batch, relistedAt });
}

/** For entries that `before` does not have in it, so that nobody knows yet what status they lead to. */
export function encodeUnappliedBatch(entries: Entry[], before: RunState): Uint8Array {
  const n = before.entries;
  return encodeRecord<Batch>({ n, of: incarnationOf(before), entries, relistedAt: n + entries.length });
}

export const decodeBatch = (bytes: Uint8Array, run: string): Batch =>
  decodeRecord<Batch>(bytes, `The journal of run ${run}`, "entries");

export const encodeCheckpoint = (checkpoint: Checkpoint): Uint8Array => encodeRecord(checkpoint);

export const decodeCheckpoint = (bytes: Uint8Array, run: string): Checkpoint =>
  decodeRecord<Checkpoint>(bytes, `The checkpoint of run ${run}`, "state");
