import type { IndexStore, IndexView, JournalRecord } from "#core";

type Later = <T>(work: () => T) => Promise<T>;

/** The index of a store that lives in memory. `journals` are that store's own. */
export class MemoryIndex {
  readonly #rows = new Map<string, Uint8Array>();
  /** By run, the last record that the rows take into account. */
  readonly #indexed = new Map<string, JournalRecord | undefined>();
  #version = 0;

  constructor(private readonly journals: ReadonlyMap<string, readonly JournalRecord[]>) {}

  #unindexed(): [run: string, last: JournalRecord][] {
    return [...this.journals].flatMap(([run, records]) => {
      const last = records.at(-1);
      return last && last !== this.#indexed.get(run) ? [[run, last]] : [];
    });
  }

  #view(later: Later): IndexView {
    const version = this.#version;
    let read: [string, JournalRecord][] = [];
    const keysIn = (after: string, before: string) =>
      [...this.#rows.keys()].filter((key) => key > after && key < before);
    return {
      lagsBy: (count) => later(() => this.#unindexed().length >= count),
      changes: () =>
        later(() => {
          read = this.#unindexed();
          return { changed: new Map(read.map(([run, { bytes }]) => [run, bytes])), more: false };
        }),
      get: (keys) => later(() => keys.map((key) => this.#rows.get(key))),
      keys: (ranges) =>
        later(() => ranges.map(({ after, before, limit }) => keysIn(after, before).sort().reverse().slice(0, limit))),
      commit: (rows) =>
        later(() => {
          if (version !== this.#version) return false;
          this.#version++;
          for (const [key, bytes] of rows) {
            if (bytes) this.#rows.set(key, bytes);
            else this.#rows.delete(key);
          }
          for (const [run, last] of read) this.#indexed.set(run, last);
          return true;
        }),
    };
  }

  connect(later: Later): IndexStore {
    return {
      open: () => later(() => this.#view(later)),
      clear: () =>
        later(() => {
          this.#version++;
          this.#rows.clear();
          this.#indexed.clear();
        }),
    };
  }
}
