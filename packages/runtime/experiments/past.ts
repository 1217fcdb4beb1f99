import { advance, type BlobRef, type Blobs, decode, encode, type Entry, isObject, type RunState } from "#core";
import { inflate } from "../store/large-values.ts";
import type { RunStore } from "../store/run-store.ts";

/** Under these keys lie users' own values, which may look like references. */
export const OPEN_VALUES = new Set(["shared", "reported", "details", "budget"]);

export function* referencesIn(structure: unknown): Generator<BlobRef> {
  if (!isObject(structure) || structure instanceof Uint8Array) return;
  if ("hash" in structure && "run" in structure) yield structure as BlobRef;
  else if (structure instanceof Map) for (const part of structure.values()) yield* referencesIn(part);
  else for (const [key, part] of Object.entries(structure)) if (!OPEN_VALUES.has(key)) yield* referencesIn(part);
}

/** The coordinator may keep and change parts of an entry, so it is given copies. */
export function stateAfter(entries: readonly Entry[]): RunState | undefined {
  const copies = decode(encode(entries)) as Entry[];
  return copies.reduce<RunState | undefined>((before, entry) => advance(before, entry).state, undefined);
}

/** A copy of a run's history that needs no other run. Its large values are to lie under `holder`. */
export class Past {
  entries: Entry[] = [];
  /** By hash, where each large value lies now. */
  readonly #sources = new Map<string, BlobRef>();

  constructor(
    private readonly store: RunStore,
    private readonly holder: string,
  ) {}

  /** Reads what is left of the run's history, or of its first `limit` entries, and gives the run's state there. */
  async read(run: string, limit?: number): Promise<RunState | undefined> {
    const { state } = await this.store.load(run, {
      entries: limit,
      onGap: (restored) => this.#beginAt(restored),
      beforeEntry: (_, entry) => {
        if (entry.type === "restored") this.#beginAt(advance(undefined, entry).state);
        else this.entries.push(this.adopt(decode(encode(entry)) as Entry));
      },
    });
    return state;
  }

  #beginAt(state: RunState): void {
    this.#sources.clear();
    const snapshot = this.store.snapshot(this.adopt(this.store.copy(state)));
    this.entries = [{ type: "restored", state: snapshot, at: state.updatedAt }];
  }

  /** Points the references in `structure` at the holder, in place. */
  adopt<T>(structure: T): T {
    for (const reference of referencesIn(structure)) {
      if (!this.#sources.has(reference.hash)) this.#sources.set(reference.hash, { ...reference });
      reference.run = this.holder;
      // `largeValues` gives each value whole.
      delete reference.pieces;
    }
    return structure;
  }

  async *largeValues(blobs: Blobs): AsyncGenerator<[hash: string, bytes: Uint8Array]> {
    for (const [hash, source] of this.#sources) {
      const [bytes] = await inflate<unknown[]>(blobs, [source]);
      yield [hash, bytes as Uint8Array];
    }
  }
}
