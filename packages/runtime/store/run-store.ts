import {
  advance,
  type Backend,
  decodeRecord,
  encodeRecord,
  type Entry,
  NO_LIMITS,
  pack,
  type Packed,
  type Position,
  type RunState,
  type RunSummary,
  statusOf,
  storageKey,
  type StoredEvent,
  summarize,
  TroupeError,
  unpack,
} from "#core";
import { inflate } from "./large-values.ts";

/** One append. It carries a summary unless the run is running, so that listing runs seldom has to fold one. */
interface Batch {
  entries: Entry[];
  summary?: RunSummary;
}

interface Checkpoint {
  position: Position;
  state: Uint8Array;
}

/** A run's state as of a place in its journal. */
export interface Cursor {
  state: RunState | undefined;
  position: Position;
  checkpointBytes: number;
  bytesSinceCheckpoint: number;
}

export interface ReadOptions {
  /** Receives the events of the entries that are read. */
  events?: StoredEvent[];
  /** Stops after this many of the run's entries. */
  entries?: number;
  /** Told after each entry. */
  onEntry?: (state: RunState) => void;
}

export const emptyCursor = (): Cursor => ({
  state: undefined,
  position: 0,
  checkpointBytes: 0,
  bytesSinceCheckpoint: 0,
});

const decodeBatch = (bytes: Uint8Array, run: string) =>
  decodeRecord<Batch>(bytes, `The journal of run ${run}`, "entries");

/** Reads and writes runs. It needs none of their code. Every `run` here is a storage key. */
export class RunStore {
  constructor(private readonly backend: Backend) {}

  /** From the checkpoint, if there is one and `usable` agrees, and the journal after it. */
  async load(run: string, options: ReadOptions = {}, usable?: (checkpoint: RunState) => boolean): Promise<Cursor> {
    const cursor = emptyCursor();
    const bytes = await this.backend.checkpoints.load(run);
    if (bytes) {
      const { position, state } = decodeRecord<Checkpoint>(bytes, `The checkpoint of run ${run}`, "state");
      const saved = unpack(state) as RunState;
      if ((usable?.(saved) ?? true) && saved.entries <= (options.entries ?? Infinity)) {
        Object.assign(cursor, { state: saved, position, checkpointBytes: bytes.length });
      }
    }
    return this.catchUp(run, cursor, options);
  }

  async catchUp(run: string, cursor: Cursor, options: ReadOptions = {}): Promise<Cursor> {
    const { events, entries: limit = Infinity, onEntry } = options;
    for await (const { position, bytes } of this.backend.journal.read(run, cursor.position)) {
      for (const entry of decodeBatch(bytes, run).entries) {
        if (entry.type === "forked") {
          const inherited = { ...options, entries: Math.min(entry.parent.entries, limit) };
          const parent = await this.load(storageKey(entry.parent.id), inherited, () => !events && !onEntry);
          cursor.state = parent.state;
        }
        if ((cursor.state?.entries ?? 0) >= limit) return cursor;
        cursor.state = advance(cursor.state, entry, events).state;
        onEntry?.(cursor.state);
      }
      cursor.position = position;
      cursor.bytesSinceCheckpoint += bytes.length;
    }
    return cursor;
  }

  /** `state` is the run's after these entries. */
  encodeBatch(entries: Entry[], state: RunState): Uint8Array {
    return encodeRecord<Batch>(statusOf(state) === "running" ? { entries } : { entries, summary: summarize(state) });
  }

  /** Applies one entry and appends it. If another writer was first it gives false, and the cursor is spoilt. */
  async tryAppend(run: string, cursor: Cursor, entry: Entry): Promise<boolean> {
    cursor.state = advance(cursor.state, entry).state;
    const bytes = this.encodeBatch([entry], cursor.state);
    const position = await this.backend.journal.append(run, cursor.position, bytes);
    if (position === undefined) return false;
    cursor.position = position;
    cursor.bytesSinceCheckpoint += bytes.length;
    return true;
  }

  snapshot(state: RunState): Uint8Array {
    return pack(state, "checkpoint", NO_LIMITS);
  }

  saveCheckpoint(run: string, position: Position, snapshot: Uint8Array): Promise<void> {
    return this.backend.checkpoints.save(run, encodeRecord<Checkpoint>({ position, state: snapshot }));
  }

  async valueOf(packed: Packed): Promise<unknown> {
    return unpack(await inflate(this.backend.blobs, packed));
  }

  async summaries(): Promise<RunSummary[]> {
    const summaries: RunSummary[] = [];
    const running: string[] = [];
    for await (const { run, bytes } of this.backend.journal.latest()) {
      const { summary } = decodeBatch(bytes, run);
      if (summary) summaries.push(summary);
      else running.push(run);
    }
    for (const run of running) {
      const { state } = await this.load(run);
      if (state) summaries.push(summarize(state));
    }
    return summaries;
  }
}

export function requireRun(state: RunState | undefined, id: string): RunState {
  if (!state) throw new TroupeError("UNKNOWN_RUN", `There is no run ${JSON.stringify(id)}.`);
  return state;
}
