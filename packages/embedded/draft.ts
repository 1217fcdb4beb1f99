import { bytesOfKey, type Key, type Row, storedLength, writeWithKeySum } from "./rows.ts";

/** From `start`, and up to but without `end`. */
export interface Range {
  start: Key;
  end: Key;
  reverse?: boolean;
  limit?: number;
}

/** Stands for the length of the value of a row that is removed. */
export const REMOVED = 0xffffffff;

/** Text that sorts as the key does. */
const idOf = (key: Key) => bytesOfKey(key).toString("latin1");

/** The changes of a commit that another thread will make. Reads look here first, so that each write sees the earlier ones. */
export class Draft {
  readonly #changes = new Map<string, { key: Key; value: Uint8Array | undefined }>();
  /** The ids of the rows that were put, in order. */
  readonly #put: string[] = [];

  /** Gives nothing if the row is as it is in the store. */
  changeOf(key: Key): { value: Uint8Array | undefined } | undefined {
    return this.#changes.size === 0 ? undefined : this.#changes.get(idOf(key));
  }

  /** With no value, it removes the row. */
  set(key: Key, value: Uint8Array | undefined): void {
    const id = idOf(key);
    this.#changes.set(id, { key, value });
    if (!value) return;
    const index = this.#indexOf(id);
    if (this.#put[index] !== id) this.#put.splice(index, 0, id);
  }

  /** Where the id is or belongs. */
  #indexOf(id: string): number {
    let [low, high] = [0, this.#put.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.#put[middle] as string) < id) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** What a range holds after these changes. `stored` is all that it holds before them, in the range's order. */
  merge<T extends { key: Key }>(stored: Iterable<T>, { start, end, reverse, limit = Infinity }: Range): (T | Row)[] {
    const found: [id: string, row: T | Row][] = [];
    for (const row of stored) {
      const id = idOf(row.key);
      if (!this.#changes.has(id) && found.push([id, row]) >= limit) break;
    }
    const [first, last] = [idOf(start), idOf(end)];
    const step = reverse ? -1 : 1;
    let index = this.#indexOf(first);
    if (reverse && this.#put[index] !== first) index--;
    for (let added = 0; added < limit; index += step) {
      const id = this.#put[index];
      if (id === undefined || (reverse ? id <= last : id >= last)) break;
      const { key, value } = this.#changes.get(id) ?? {};
      if (!key || !value) continue;
      found.push([id, { key, value }]);
      added++;
    }
    found.sort(([a], [b]) => (a < b ? -step : step));
    return found.slice(0, limit).map(([, row]) => row);
  }

  /** For each change: the lengths of its key and its value, and then the two. */
  encode(): ArrayBuffer {
    const changes = [...this.#changes].map(([id, { value }]) => ({
      key: Buffer.from(id, "latin1"),
      value,
      length: value ? storedLength(value) : 0,
    }));
    const size = changes.reduce((sum, { key, length }) => sum + 8 + key.length + length, 0);
    const bytes = Buffer.from(new ArrayBuffer(size));
    let at = 0;
    for (const { key, value, length } of changes) {
      at = bytes.writeUInt32LE(value ? length : REMOVED, bytes.writeUInt32LE(key.length, at));
      at += key.copy(bytes, at);
      if (value) writeWithKeySum(bytes.subarray(at, (at += length)), key, value);
    }
    return bytes.buffer;
  }
}
