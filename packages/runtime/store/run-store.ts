import {
  advance,
  type Backend,
  type Entry,
  NO_LIMITS,
  pack,
  type Packed,
  quote,
  type RunState,
  type RunSummary,
  storageKey,
  type StoredEvent,
  summarize,
  TroupeError,
  unpack,
} from "#core";
import { inflate } from "./large-values.ts";
import {
  type Batch,
  type Checkpoint,
  decodeBatch,
  decodeCheckpoint,
  encodeBatch,
  encodeCheckpoint,
} from "./records.ts";
import { baseOf, trimHistory } from "./trimming.ts";

/** Below this much journal, reading it is quicker than keeping a checkpoint. */
const SMALLEST_CHECKPOINT_GAP = 16 * 1024;

/** A run's state as of a place in its journal. */
export interface Cursor extends Pick<Checkpoint, "position" | "untrimmedBytes" | "kept"> {
  state: RunState | undefined;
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

export function emptyCursor(): Cursor {
  return { state: undefined, position: 0, checkpointBytes: 0, bytesSinceCheckpoint: 0, untrimmedBytes: 0, kept: [] };
}

/** Waiting until the journal has grown by a checkpoint's size keeps both storage and resuming linear. */
export const needsCheckpoint = (cursor: Cursor, share = 1): boolean =>
  cursor.bytesSinceCheckpoint >= Math.max(share * cursor.checkpointBytes, SMALLEST_CHECKPOINT_GAP);

function follows({ n, entries: [first] }: Batch, state: RunState | undefined): boolean {
  return first?.type === "forked" || first?.type === "pruned" || n === (state?.entries ?? 0);
}

/** Reads and writes runs. It needs none of their code. Every `run` here is a storage key. */
export class RunStore {
  constructor(private readonly backend: Backend) {}

  async #checkpointOf(run: string): Promise<Cursor | undefined> {
    const bytes = await this.backend.checkpoints.load(run);
    if (!bytes) return undefined;
    const { position, state, untrimmedBytes, kept } = decodeCheckpoint(bytes, run);
    const sizes = { checkpointBytes: bytes.length, bytesSinceCheckpoint: 0, untrimmedBytes };
    return { state: unpack(state) as RunState, position, kept, ...sizes };
  }

  /** From the checkpoint, if there is one and `usable` agrees, and the journal after it. */
  async load(run: string, options: ReadOptions = {}, usable?: (checkpoint: RunState) => boolean): Promise<Cursor> {
    const saved = await this.#checkpointOf(run);
    const fits =
      saved?.state && (usable?.(saved.state) ?? true) && saved.state.entries <= (options.entries ?? Infinity);
    return this.catchUp(run, fits ? saved : emptyCursor(), options);
  }

  async catchUp(run: string, cursor: Cursor, options: ReadOptions = {}): Promise<Cursor> {
    const { events, entries: limit = Infinity, onEntry } = options;
    for await (const { position, bytes } of this.backend.journal.read(run, cursor.position)) {
      const batch = decodeBatch(bytes, run);
      if ((cursor.state?.entries ?? 0) >= limit) return cursor;
      if (!follows(batch, cursor.state)) return this.#skipTrimmed(run, cursor, options);
      for (const entry of batch.entries) {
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

  /** What comes next has been trimmed, so the read goes on from the checkpoint that replaced it. */
  async #skipTrimmed(run: string, cursor: Cursor, options: ReadOptions): Promise<Cursor> {
    const saved = await this.#checkpointOf(baseOf(run));
    if (!saved?.state || saved.position <= cursor.position) {
      throw new TroupeError("STORE_CORRUPT", `The journal of run ${run} has a gap that no checkpoint covers.`);
    }
    if (saved.state.entries > (options.entries ?? Infinity)) {
      throw new TroupeError("RUN_PRUNED", `That part of the history of run ${quote(saved.state.id)} has been pruned.`);
    }
    options.onEntry?.(saved.state);
    return this.catchUp(run, Object.assign(cursor, saved), options);
  }

  /** Applies one entry and appends it. If another writer was first it gives false, and the cursor is spoilt. */
  async tryAppend(run: string, cursor: Cursor, entry: Entry): Promise<boolean> {
    cursor.state = advance(cursor.state, entry).state;
    const bytes = encodeBatch([entry], cursor.state);
    const position = await this.backend.journal.append(run, cursor.position, bytes);
    if (position === undefined) return false;
    cursor.position = position;
    cursor.bytesSinceCheckpoint += bytes.length;
    return true;
  }

  snapshot(state: RunState): Uint8Array {
    return pack(state, "checkpoint", NO_LIMITS);
  }

  /** Counts the snapshot as the cursor's checkpoint, at its present position. */
  checkpointAt(cursor: Cursor, snapshot: Uint8Array): Checkpoint {
    cursor.untrimmedBytes += cursor.bytesSinceCheckpoint;
    cursor.checkpointBytes = snapshot.length;
    cursor.bytesSinceCheckpoint = 0;
    return { position: cursor.position, state: snapshot, untrimmedBytes: cursor.untrimmedBytes, kept: cursor.kept };
  }

  save(run: string, checkpoint: Checkpoint): Promise<void> {
    return this.backend.checkpoints.save(run, checkpoint.position, encodeCheckpoint(checkpoint));
  }

  /** Saves the checkpoint, and drops the history before it. */
  async trim(run: string, cursor: Cursor, checkpoint: Checkpoint, freesBlobs: boolean): Promise<void> {
    cursor.kept = await trimHistory(this.backend, run, { ...checkpoint, kept: cursor.kept }, freesBlobs);
  }

  async valueOf(packed: Packed): Promise<unknown> {
    return unpack(await inflate(this.backend.blobs, packed));
  }

  /** Every run, except those of which nothing but a tombstone is left. */
  async summaries(): Promise<RunSummary[]> {
    const summaries: RunSummary[] = [];
    const running: string[] = [];
    for await (const { run, bytes } of this.backend.journal.latest()) {
      const { summary, entries } = decodeBatch(bytes, run);
      if (!summary) running.push(run);
      else if (!entries.some((entry) => entry.type === "pruned" && entry.swept)) summaries.push(summary);
    }
    for (const run of running) {
      const { state } = await this.load(run);
      if (state) summaries.push(summarize(state));
    }
    return summaries;
  }
}

export function requireRun(state: RunState | undefined, id: string): RunState {
  if (!state) throw new TroupeError("UNKNOWN_RUN", `There is no run ${quote(id)}.`);
  return state;
}
