import { currentMessage, type Entry, hasCode, messageOf, type RunState, soon } from "#core";
import type { Environment } from "../environment.ts";
import { compactActors, freeablePatches } from "../store/compaction.ts";
import { persist } from "../store/persist.ts";
import { encodeBatch } from "../store/records.ts";
import { type Cursor, needsCheckpoint } from "../store/run-store.ts";

/** A run that never ends drops its history when it has about this much. */
const ENDLESS_HISTORY_BYTES = 2 ** 20;

const RESTING_SHARE = 1 / 8;

/** How long entries wait for more to share their append: those that hold a task up, and those that hold nothing up. */
export const SHORT_HOLD_MS = 50;
export const LONG_HOLD_MS = 1000;

export interface WriterEvents {
  stored(): void;
  /** Another process has appended. The state in memory is now wrong. */
  fenced(): void;
}

/** Appends an owner's entries, all that are ready in one record and one record at a time, and writes checkpoints. */
export class JournalWriter {
  /** How many of the run's entries are stored. The state in memory may be ahead. */
  storedEntries: number;
  /** Resolves when no checkpoint is being saved. */
  saved: Promise<void> = Promise.resolve();

  #entries: Entry[] = [];
  #callbacks: (() => void)[] = [];
  #appending: (() => void)[] | undefined;
  #scheduled = false;
  /** The least that any of the entries may wait. */
  #holdMs = Infinity;
  #hold: { ms: number; timer: NodeJS.Timeout } | undefined;
  #checkpoint: "none" | "preparing" | "due" = "none";
  #stopped = false;

  constructor(
    private readonly env: Environment,
    private readonly run: string,
    private readonly state: RunState,
    private readonly cursor: Cursor,
    private readonly events: WriterEvents,
  ) {
    this.storedEntries = state.entries;
    void this.#prepareCheckpoint();
  }

  /** That of the last record that is stored. */
  get position(): number {
    return this.cursor.position;
  }

  get idle(): boolean {
    return this.#entries.length === 0 && !this.#appending;
  }

  /** The entry must already be applied to the state. It may wait `holdMs` for others. */
  add(entry: Entry, holdMs: number): void {
    this.#entries.push(entry);
    this.#holdAtMost(holdMs);
  }

  #holdAtMost(ms: number): void {
    if (this.#entries.length > 0) this.#holdMs = Math.min(this.#holdMs, ms);
    this.#schedule();
  }

  /** Calls back, in order, once every entry added so far is stored; and never, if one is refused. */
  afterStored(callback: () => void): void {
    if (this.#holdMs === LONG_HOLD_MS) this.#holdAtMost(SHORT_HOLD_MS);
    if (this.#entries.length > 0) this.#callbacks.push(callback);
    else if (this.#appending) this.#appending.push(callback);
    else if (!this.#stopped) callback();
  }

  stop(): void {
    this.#stopped = true;
    clearTimeout(this.#hold?.timer);
  }

  #schedule(): void {
    if (this.#scheduled || this.#appending || this.#entries.length === 0) return;
    const ms = this.#holdMs;
    if (ms === this.#hold?.ms) return;
    clearTimeout(this.#hold?.timer);
    this.#hold = ms > 0 ? { ms, timer: setTimeout(() => this.hurry(), ms) } : undefined;
    if (this.#hold) return;
    this.#scheduled = true;
    soon(() => void this.#append());
  }

  /** Appends the entries that could have waited. */
  hurry(): void {
    this.#holdAtMost(0);
  }

  async #append(): Promise<void> {
    const { env, run, state, cursor } = this;
    const callbacks = (this.#appending = this.#callbacks);
    const entries = state.entries;
    const bytes = encodeBatch(this.#entries, state);
    this.#entries = [];
    this.#callbacks = [];
    this.#scheduled = false;
    this.#holdMs = Infinity;

    // Now the state is exactly what the journal will be. An ended run's is small, and replaces a large one.
    cursor.bytesSinceCheckpoint += bytes.length;
    const last = state.ending && (cursor.checkpointBytes > 0 || needsCheckpoint(this.cursor));
    const isDue = this.#checkpoint === "due" && !this.#wouldTrimMessage() && !this.#wouldUndoPrune();
    const snapshot = isDue || last ? env.store.snapshot(state) : undefined;

    const wanted = () => !this.#stopped;
    const began = performance.now();
    const appended = await persist(env, run, wanted, () => env.backend.journal.append(run, cursor.position, bytes));
    if (!appended || this.#stopped) return;
    if (appended.value === undefined) return this.events.fenced();

    cursor.position = appended.value;
    // An answer this late may come after another node has taken the run and done this very work.
    if (performance.now() - began > env.backend.leaseMs / 2) {
      const overtaken = await persist(env, run, wanted, () => this.#overtaken());
      if (!overtaken || this.#stopped) return;
      if (overtaken.value) return this.events.fenced();
    }
    this.storedEntries = entries;
    if (snapshot) this.#saveCheckpoint(snapshot);
    else void this.#prepareCheckpoint();
    // A callback may add callbacks to this very list.
    for (const callback of callbacks) if (!this.#stopped) callback();
    this.#appending = undefined;
    this.#schedule();
    if (!this.#stopped) this.events.stored();
  }

  /** Whoever joins in mid-message needs the events that its handler has emitted, so a trim waits a while for its end. */
  #wouldTrimMessage(): boolean {
    const { untrimmedBytes, bytesSinceCheckpoint } = this.cursor;
    const trims = untrimmedBytes + bytesSinceCheckpoint >= ENDLESS_HISTORY_BYTES;
    return trims && bytesSinceCheckpoint < ENDLESS_HISTORY_BYTES && Boolean(currentMessage(this.state)?.log?.emitted);
  }

  /** Once the run has no owner a prune may free these patches, and a checkpoint that came late would refer to them again. */
  #wouldUndoPrune(): boolean {
    return !this.state.owner && freeablePatches(this.state).length > 0;
  }

  async #overtaken(): Promise<boolean> {
    for await (const record of this.env.backend.journal.read(this.run, this.cursor.position)) return Boolean(record);
    return false;
  }

  /** A run that is about to park will be read back, so a checkpoint pays sooner. */
  expectRest(): Promise<unknown> | undefined {
    return this.#prepareCheckpoint(RESTING_SHARE);
  }

  #prepareCheckpoint(share = 1): Promise<unknown> | undefined {
    if (this.#checkpoint !== "none" || !needsCheckpoint(this.cursor, share)) return undefined;
    this.#checkpoint = "preparing";
    return compactActors(this.env.backend.blobs, this.state)
      .catch((error: unknown) => this.#warn(error))
      .then(() => (this.#checkpoint = "due"));
  }

  #saveCheckpoint(snapshot: Uint8Array): void {
    const { env, run, cursor } = this;
    this.#checkpoint = "none";
    const checkpoint = env.store.checkpointAt(cursor, snapshot);
    const { keyed, endless } = this.state.shape;
    const trims = (keyed ?? endless) && cursor.untrimmedBytes >= ENDLESS_HISTORY_BYTES;
    if (trims) cursor.untrimmedBytes = 0;
    this.saved = this.saved
      .then(async () => {
        if (trims) await env.store.trim(run, cursor, checkpoint, "all");
        else await env.store.save(run, { ...checkpoint, kept: cursor.kept });
      })
      .catch((error: unknown) => this.#warn(error));
  }

  #warn(error: unknown): void {
    if (hasCode(error, "CLOSED")) return;
    this.env
      .logger()
      .warn({ run: this.state.id }, `A checkpoint failed, so resuming will read more: ${messageOf(error)}`);
  }
}
