import { type Backend, decodeRecord, encodeRecord, ensure, ignoring, type RunSummary, storageKey } from "#core";
import { listingOf } from "../index/indexer.ts";
import { decodeBatch } from "./records.ts";
import { withReserve } from "./reserve.ts";
import type { RunStore } from "./run-store.ts";

/**
 * A fork pins its parent before it reads it, and whoever removes history says so before looking for pins: with a
 * tombstone, or with the checkpoint at which the journal will begin. So when the two overlap, at least one sees the other.
 */
interface Pin {
  /** The fork's id. */
  fork: string;
  /** Whether it reads its past from the parent's journal. One with its own copy needs only the parent's named objects. */
  sharesHistory: boolean;
  at: number;
}

const decodePin = (bytes: Uint8Array, run: string) => decodeRecord<Pin>(bytes, `A pin on run ${run}`, "fork");

/** A fork that is still not stored this long after its pin has lost its creator. */
const ABANDONED_MS = 3_600_000;
/** The register that says that the forks of format 1, which made no pins, have been given them. */
const ALL_PINNED = "forks-pinned";

/** Which forks need which runs. Every `run` here is a storage key. */
export class Pins {
  #allPinned = false;

  constructor(
    private readonly backend: Backend,
    private readonly store: RunStore,
  ) {}

  put(run: string, key: string, pin: Omit<Pin, "at">): Promise<void> {
    return this.backend.pins.put(run, key, encodeRecord<Pin>({ ...pin, at: this.backend.clock.now() }));
  }

  remove(run: string, key: string): Promise<void> {
    return this.backend.pins.remove(run, key);
  }

  /**
   * The id of a fork that needs the run, or its history, among those whose keys are not in `except`. Pins that no longer
   * hold are removed on the way.
   */
  async forkThatNeeds(
    run: string,
    part: "history" | "anything",
    except?: ReadonlySet<string>,
  ): Promise<string | undefined> {
    await this.pinOlderForks();
    for await (const { key, bytes } of this.backend.pins.list(run)) {
      const pin = decodePin(bytes, run);
      if ((part === "history" && !pin.sharesHistory) || except?.has(storageKey(pin.fork))) continue;
      if (await this.#holds(pin)) return pin.fork;
      await this.remove(run, key);
    }
    return undefined;
  }

  /** The stored forks of a run, except those of which only a tombstone is left. */
  async forksOf(run: string): Promise<RunSummary[]> {
    const forks: RunSummary[] = [];
    for await (const { bytes } of this.backend.pins.list(run)) {
      const listed = await listingOf(this.store, storageKey(decodePin(bytes, run).fork), undefined);
      if (listed && !listed.swept) forks.push(listed.summary);
    }
    return forks;
  }

  /** The keys of the pins on a run, by the keys of their forks. */
  async byFork(run: string): Promise<Map<string, string[]>> {
    const found = new Map<string, string[]>();
    for await (const { key, bytes } of this.backend.pins.list(run))
      ensure(found, storageKey(decodePin(bytes, run).fork), () => []).push(key);
    return found;
  }

  async #holds({ fork, at }: Pin): Promise<boolean> {
    const cursor = await this.store.load(storageKey(fork));
    const last = cursor.state ?? cursor.erased?.last;
    if (last) return last.pruned !== "swept";
    // Only a run that was stored can expire, whereas any other such tombstone may stand before a fork that is being made.
    if (cursor.erased) return !cursor.erased.expired;
    const now = this.backend.clock.now();
    if (now - at < ABANDONED_MS) return true;
    // Its creator may only be frozen. A tombstone under its id keeps it from storing a fork without a past.
    const summary: RunSummary = { id: fork, workflow: "", status: "cancelled", createdAt: at, updatedAt: now };
    return !(await this.store.tryAppend(storageKey(fork), cursor, { type: "pruned", summary, swept: true, at: now }));
  }

  /** The run whose journal a fork reads. In format 1, `forkedFrom` may name an earlier ancestor. */
  async #parentOf(run: string): Promise<string | undefined> {
    for await (const { bytes } of this.backend.journal.read(run, 0)) {
      const [first] = decodeBatch(bytes, run).entries;
      return first?.type === "forked" ? first.parent.id : undefined;
    }
    return undefined;
  }

  /** Once for each store. A fork whose past is already lost gets a tombstone, so that the next prune finishes it. */
  async pinOlderForks(): Promise<void> {
    const { registers } = this.backend;
    if ((this.#allPinned ||= (await registers.read(ALL_PINNED)) !== undefined)) return;
    for await (const { id, forkedFrom = "" } of this.store.index.forks()) {
      const run = storageKey(id);
      const cursor = await this.store.load(run).catch(ignoring("STORE_CORRUPT"));
      if (cursor?.state?.pinsParent || (cursor && !cursor.state)) continue;
      await withReserve(this.backend, async () => {
        if (cursor?.state?.pruned) await this.store.bury(run, cursor, false);
        const parent = (cursor && (await this.#parentOf(run))) ?? forkedFrom;
        await this.put(storageKey(parent), run, { fork: id, sharesHistory: true });
      });
    }
    await withReserve(this.backend, () => registers.write(ALL_PINNED, 0, encodeRecord({})));
    this.#allPinned = true;
  }
}
