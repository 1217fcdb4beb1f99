import {
  advance,
  asBuffer,
  type Backend,
  certain,
  encodeRecord,
  type Entry,
  type Forked,
  hasCode,
  hasEnded,
  ignoring,
  incarnationOf,
  NO_LIMITS,
  pack,
  type Packed,
  type Position,
  quote,
  type RunState,
  type RunSummary,
  storageKey,
  type StoredEvent,
  summarize,
  TroupeError,
  unpack,
} from "#core";
import { RunIndex } from "../index/run-index.ts";
import { isHeldForBackup } from "./backup-hold.ts";
import { compactActors, freeablePatches } from "./compaction.ts";
import { hashesIn, inflate } from "./large-values.ts";
import { Pins } from "./pins.ts";
import {
  type Batch,
  type Checkpoint,
  decodeBatch,
  decodeCheckpoint,
  encodeBatch,
  encodeCheckpoint,
  erasedSummary,
  type Erasure,
  encodeUnappliedBatch,
  type Waypoint,
} from "./records.ts";
import { rereading } from "./rereading.ts";
import { baseOf, type Freeable, trimHistory } from "./trimming.ts";

/** Below this much journal, reading it is quicker than keeping a checkpoint. */
const SMALLEST_CHECKPOINT_GAP = 16 * 1024;

/** A run's state as of a place in its journal. */
export interface Cursor extends Pick<Checkpoint, "position" | "untrimmedBytes" | "kept"> {
  state: RunState | undefined;
  checkpointBytes: number;
  bytesSinceCheckpoint: number;
  /** The latest checkpoints, if they are small enough to be kept with the next. */
  waypoints?: Waypoint[];
  /** Set at the tombstone of an erased run, which has no `state`. `last` is the one before, until its history has gone. */
  erased?: Erasure & {
    last?: RunState;
    /** The position of the record before it, if that was read. */
    after?: Position;
  };
}

export interface ReadOptions {
  /** Receives the events of the entries that are read. */
  events?: StoredEvent[];
  /** Stops after this many of the run's entries. */
  entries?: number;
  /** The first event that the reader needs, so that a checkpoint before it will do. */
  from?: number;
  /** Stops after the entry that makes this event. */
  until?: number;
  /** Asked after each record of the run's own journal, with its size. True stops the read where it can go on later. */
  enough?: (bytes: number) => boolean;
  beforeEntry?: (state: RunState | undefined, entry: Entry) => void;
  /** Told after each entry. */
  onEntry?: (state: RunState) => void;
  /** Told of the state from which the read goes on, where history has been pruned. */
  onGap?: (state: RunState) => void;
}

export function emptyCursor(): Cursor {
  return { state: undefined, position: 0, checkpointBytes: 0, bytesSinceCheckpoint: 0, untrimmedBytes: 0, kept: [] };
}

/** Waiting until the journal has grown by a checkpoint's size keeps both storage and resuming linear. */
export const needsCheckpoint = (cursor: Cursor, share = 1): boolean =>
  cursor.bytesSinceCheckpoint >= Math.max(share * cursor.checkpointBytes, SMALLEST_CHECKPOINT_GAP);

/** Two, since the last may lie just past the event that is asked for; and only if each is a small part of the journal. */
const affordable = (waypoints: Waypoint[], journalBytes: number) =>
  waypoints.slice(0, 2).filter(({ state }) => state.length <= journalBytes / 50);

function follows({ n, entries: [first] }: Batch, state: RunState | undefined): boolean {
  return (
    first?.type === "forked" || first?.type === "pruned" || first?.type === "restored" || n === (state?.entries ?? 0)
  );
}

/** Whether a record belongs to a later run of the same id than the one that the cursor has read. */
function isOfLaterRun({ of, entries: [first] }: Batch, { state, position }: Cursor): boolean {
  if (position === 0) return false;
  const isBeginning = first?.type === "started" || first?.type === "forked" || first?.type === "restored";
  return !state || isBeginning || (Boolean(of) && of !== incarnationOf(state));
}

const forget = (cursor: Cursor): Cursor =>
  Object.assign(cursor, emptyCursor(), { waypoints: undefined, erased: undefined });

/** Reads and writes runs. It needs none of their code. Every `run` here is a storage key. */
export class RunStore {
  readonly pins: Pins;
  readonly index: RunIndex;

  constructor(private readonly backend: Backend) {
    this.pins = new Pins(backend, this);
    this.index = new RunIndex(backend, this);
  }

  async #checkpointOf(run: string, usable: (state: RunState) => boolean = () => true): Promise<Cursor | undefined> {
    const bytes = await this.backend.checkpoints.load(run);
    if (!bytes) return undefined;
    const { untrimmedBytes, kept, earlier = [], ...latest } = decodeCheckpoint(bytes, run);
    const waypoints = [{ position: latest.position, state: latest.state }, ...earlier];
    for (const { position, state: snapshot } of waypoints) {
      const state = unpack(snapshot) as RunState;
      if (!usable(state)) continue;
      const sizes = { checkpointBytes: snapshot.length, bytesSinceCheckpoint: 0, untrimmedBytes };
      return { state, position, kept, waypoints: affordable(waypoints, untrimmedBytes), ...sizes };
    }
    return undefined;
  }

  /** From the latest checkpoint that misses nothing the reader wants, and the journal after it. */
  async load(run: string, options: ReadOptions = {}): Promise<Cursor> {
    const { events, beforeEntry, onEntry, entries = Infinity } = options;
    const from = options.from ?? ((events ?? beforeEntry ?? onEntry) ? 0 : Infinity);
    const usable = (state: RunState) => state.seq < from && state.entries <= entries;
    // The latest checkpoint only saves time: the journal, from its own base, gives the same state.
    const saved = from > 1 && (await this.#checkpointOf(run, usable).catch(ignoring("STORE_CORRUPT")));
    const cursor = await this.catchUp(run, saved || emptyCursor(), options);
    // The checkpoint was an erased run's, whose owner had not yet heard.
    return saved && cursor.position === 0 ? this.catchUp(run, cursor, options) : cursor;
  }

  /** For one who may become the run's owner, and whose actors' states must therefore outlast a prune's trim. */
  async loadToOwn(run: string, mayOwn: (cursor: Cursor) => boolean): Promise<Cursor> {
    const loadCompacted = async () => {
      const cursor = await this.load(run);
      const { state } = cursor;
      if (state && mayOwn(cursor) && freeablePatches(state).length > 0) await compactActors(this.backend.blobs, state);
      return cursor;
    };
    // A run with a damaged value can still be cancelled or erased.
    return (await rereading(loadCompacted).catch(ignoring("STORE_CORRUPT"))) ?? this.load(run);
  }

  /** A cursor whose run has been erased is left with no state, even if a later run has the same id. */
  async catchUp(run: string, cursor: Cursor, options: ReadOptions = {}): Promise<Cursor> {
    const { events, entries: limit = Infinity, until = Infinity, beforeEntry, onEntry } = options;
    const isFarEnough = ({ state }: Cursor) => state !== undefined && (state.entries >= limit || state.seq >= until);
    const began = cursor.position;
    for await (const { position, bytes } of this.backend.journal.read(run, began)) {
      const batch = decodeBatch(bytes, run);
      if (isOfLaterRun(batch, cursor)) return forget(cursor);
      if (isFarEnough(cursor)) return cursor;
      if (batch.erased) {
        const last = cursor.state?.entries === batch.n ? cursor.state : undefined;
        return Object.assign(cursor, {
          state: undefined,
          position,
          erased: { ...batch.erased, last, after: cursor.position },
        });
      }
      if (!follows(batch, cursor.state)) return this.#skipTrimmed(run, cursor, position, options);
      for (const entry of batch.entries) {
        if (entry.type === "forked" && !cursor.state) {
          cursor.state = await this.#inherit(entry, options);
          if (!cursor.state) return this.#withoutPast(run, cursor, entry, options);
        }
        if (isFarEnough(cursor)) return cursor;
        beforeEntry?.(cursor.state, entry);
        cursor.state = advance(cursor.state, entry, events).state;
        onEntry?.(cursor.state);
      }
      cursor.position = position;
      cursor.bytesSinceCheckpoint += bytes.length;
      if (options.enough?.(bytes.length)) break;
    }
    if (began === 0 || cursor.position > began) return cursor;
    // Nothing new may also mean no journal.
    const end = await this.backend.journal.end(run);
    if (end === 0) return forget(cursor);
    return end > began ? this.catchUp(run, cursor, options) : cursor;
  }

  /** The tombstone of a run that is being erased. It can be read when the rest of the journal cannot. */
  async erasureOf(run: string): Promise<(Erasure & { position: Position }) | undefined> {
    const end = await this.backend.journal.end(run);
    if (end === 0) return undefined;
    for await (const { position, bytes } of this.backend.journal.read(run, end - 1)) {
      const { erased } = decodeBatch(bytes, run);
      return erased && { ...erased, position };
    }
    return undefined;
  }

  /** Appends the tombstone that fences every owner, unless another writer is first. */
  async markErased(run: string, { state, position }: Cursor, erased: Erasure = {}): Promise<boolean> {
    const bytes = encodeRecord<Batch>({ n: state?.entries ?? 0, entries: [], erased, summary: erasedSummary(run) });
    return (await this.backend.journal.append(run, position, bytes)) !== undefined;
  }

  /** Catches up a cursor that was put by. If its run has been erased, it reads whichever run has that id now. */
  async reread(run: string, cursor: Cursor): Promise<Cursor> {
    const latest = await this.catchUp(run, cursor);
    return latest.state ? latest : this.load(run);
  }

  /** The state that a fork shares with its parent, or nothing if that part of the parent's history is gone. */
  async #inherit({ parent }: Forked, options: ReadOptions): Promise<RunState | undefined> {
    const entries = Math.min(parent.entries, options.entries ?? Infinity);
    try {
      const { state } = await this.load(storageKey(parent.id), { ...options, enough: undefined, entries });
      if (!state) throw new TroupeError("STORE_CORRUPT", `The parent of a fork, run ${quote(parent.id)}, is missing.`);
      return state.pruned ? undefined : state;
    } catch (error) {
      if (entries === parent.entries && hasCode(error, "RUN_PRUNED")) return undefined;
      throw error;
    }
  }

  /**
   * A store of format 1 can hold forks whose parents were pruned under them. One that has a checkpoint goes on from
   * there. Nothing can be read of any other, so it counts as pruned.
   */
  async #withoutPast(run: string, cursor: Cursor, forked: Forked & Entry, options: ReadOptions): Promise<Cursor> {
    const saved = (await this.#checkpointOf(baseOf(run))) ?? (await this.#checkpointOf(run));
    if (saved?.state) return this.#goOnFrom({ ...saved, state: saved.state }, run, cursor, options);

    const { id, at, parent } = forked;
    let summary: RunSummary = {
      id,
      workflow: "",
      status: "failed",
      createdAt: at,
      updatedAt: at,
      forkedFrom: parent.id,
    };
    for await (const { position, bytes } of this.backend.journal.read(run, cursor.position)) {
      const batch = decodeBatch(bytes, run);
      if (batch.erased) return Object.assign(cursor, { position, erased: batch.erased });
      summary = batch.summary ?? summary;
      cursor.position = position;
    }
    if (!hasEnded(summary.status)) summary.status = "failed";
    cursor.state = advance(undefined, { type: "pruned", summary, swept: false, at }).state;
    return cursor;
  }

  /** What comes before `next` has been trimmed, so the read goes on from the checkpoint that replaced it. */
  async #skipTrimmed(run: string, cursor: Cursor, next: Position, options: ReadOptions): Promise<Cursor> {
    const saved = await this.#checkpointOf(baseOf(run));
    if (!saved?.state || saved.position <= cursor.position) {
      // An erased run's records may go one by one.
      const erased = await this.erasureOf(run);
      if (erased) return Object.assign(cursor, { state: undefined, position: erased.position, erased });
      for await (const { position } of this.backend.journal.read(run, cursor.position)) {
        // The run has been erased since, and another may have its id.
        if (position !== next) return this.catchUp(run, cursor, options);
        throw new TroupeError("STORE_CORRUPT", `The journal of run ${run} has a gap that no checkpoint covers.`);
      }
      return forget(cursor);
    }
    return this.#goOnFrom({ ...saved, state: saved.state }, run, cursor, options);
  }

  #goOnFrom(saved: Cursor & { state: RunState }, run: string, cursor: Cursor, options: ReadOptions): Promise<Cursor> {
    if (saved.state.entries > (options.entries ?? Infinity)) {
      throw new TroupeError("RUN_PRUNED", `That part of the history of run ${quote(saved.state.id)} has been pruned.`);
    }
    options.onGap?.(saved.state);
    return this.catchUp(run, Object.assign(cursor, saved), options);
  }

  /** Applies one entry and appends it. If another writer was first it gives false, and the cursor is spoilt. */
  tryAppend(run: string, cursor: Cursor, entry: Entry): Promise<boolean> {
    return this.tryAppendApplied(run, Object.assign(cursor, { state: advance(cursor.state, entry).state }), [entry]);
  }

  /** The same, in one record, for entries that the cursor's state has in it already. */
  async tryAppendApplied(run: string, cursor: Cursor & { state: RunState }, entries: Entry[]): Promise<boolean> {
    const bytes = encodeBatch(entries, cursor.state);
    const position = await this.backend.journal.append(run, cursor.position, bytes);
    if (position === undefined) return false;
    cursor.position = position;
    cursor.bytesSinceCheckpoint += bytes.length;
    return true;
  }

  /** Appends entries without applying them, so the cursor stays good even if another writer was first. It must then catch up. */
  async tryAppendUnapplied(run: string, cursor: Cursor, entries: Entry[]): Promise<boolean> {
    const bytes = encodeUnappliedBatch(entries, certain(cursor.state, "run"));
    return (await this.backend.journal.append(run, cursor.position, bytes)) !== undefined;
  }

  /** Appends a tombstone to a run that has ended, unless another writer is first. */
  bury(run: string, cursor: Cursor, swept: boolean): Promise<boolean> {
    const { tags, tenant, error, expiresAt, ...summary } = summarize(certain(cursor.state, "run"));
    return this.tryAppend(run, cursor, { type: "pruned", summary, swept, at: this.backend.clock.now() });
  }

  snapshot(state: RunState): Uint8Array {
    return pack(state, "checkpoint", NO_LIMITS);
  }

  copy(state: RunState): RunState {
    return unpack(this.snapshot(state)) as RunState;
  }

  /** Counts the snapshot as the cursor's checkpoint, at its present position. */
  checkpointAt(cursor: Cursor, snapshot: Uint8Array): Checkpoint {
    cursor.untrimmedBytes += cursor.bytesSinceCheckpoint;
    cursor.checkpointBytes = snapshot.length;
    cursor.bytesSinceCheckpoint = 0;
    const { position, untrimmedBytes, kept, waypoints: earlier = [] } = cursor;
    cursor.waypoints = affordable([{ position, state: snapshot }, ...earlier], untrimmedBytes);
    return { position, state: snapshot, untrimmedBytes, kept, ...(earlier.length > 0 && { earlier }) };
  }

  async save(run: string, checkpoint: Checkpoint): Promise<void> {
    await this.backend.checkpoints.save(run, checkpoint.position, encodeCheckpoint(checkpoint));
    await this.#dropIfErased(run, checkpoint.position);
  }

  /** No compare-and-set fences a checkpoint, so its writer looks afterwards whether it came too late. */
  async #dropIfErased(run: string, position: Position): Promise<boolean> {
    const { journal, checkpoints, wipe } = this.backend;
    let isErased: boolean | undefined;
    for await (const record of journal.read(run, position)) {
      isErased = (await this.erasureOf(run)) !== undefined || decodeBatch(record.bytes, run).n === 0;
      if (!isErased) return false;
      break;
    }
    if (!isErased && (await journal.end(run)) > 0) return false;
    for (const name of [run, baseOf(run)]) await checkpoints.remove(name, position);
    await wipe?.();
    return true;
  }

  /**
   * Saves the checkpoint, and drops the history before it. If a fork needs that history, it gives the fork's id instead.
   * During a backup the history stays, until the next trim.
   */
  async trim(run: string, cursor: Cursor, checkpoint: Checkpoint, freeable: Freeable): Promise<string | undefined> {
    const forkInNeed = async () => (cursor.state?.shape.keyed ? undefined : this.pins.forkThatNeeds(run, "history"));
    let fork = await forkInNeed();
    if (fork !== undefined || (await isHeldForBackup(this.backend)))
      return this.save(run, { ...checkpoint, kept: cursor.kept }).then(() => fork);

    cursor.waypoints = undefined;
    const { position, state, untrimmedBytes } = checkpoint;
    const base = { position, state, untrimmedBytes, kept: cursor.kept };
    const mayTrim = async () => !(await this.#dropIfErased(run, position)) && (fork = await forkInNeed()) === undefined;
    cursor.kept = await trimHistory(this.backend, run, base, freeable, mayTrim);
    return fork;
  }

  /** Whether the run, as it is now, still refers to every large value that `structure` does. */
  async refersToAll(run: string, structure: object): Promise<boolean> {
    const { state } = await this.load(run);
    const snapshot = state && asBuffer(this.snapshot(state));
    return hashesIn(structure).every((hash) => snapshot?.includes(hash));
  }

  async valueOf(packed: Packed): Promise<unknown> {
    return unpack(await inflate(this.backend.blobs, packed));
  }
}

export function requireRun(state: RunState | undefined, id: string): RunState {
  if (!state) throw new TroupeError("UNKNOWN_RUN", `There is no run ${quote(id)}.`);
  return state;
}
