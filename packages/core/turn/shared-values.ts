import type { SharedWrite } from "../run/entries.ts";
import { applyWrite } from "../run/shared.ts";
import type { Completion } from "../run/state.ts";
import { copyOf, type Packed, unpack } from "../values/codec.ts";
import { type Fields, isObject, setField } from "../values/plain.ts";

/** A shared value that was read whole, and the writes that later reads of it have brought. */
interface Versions {
  first: Packed;
  writes: SharedWrite[];
  /** The value after `count` of those writes. The handler gets only copies of it. */
  built?: { value: unknown; count: number };
}

/** Far quicker than decoding, since texts are shared. */
function clone(value: unknown): unknown {
  if (!isObject(value)) return value;
  if (Array.isArray(value)) return value.map(clone);
  if (Object.getPrototypeOf(value) !== Object.prototype) return copyOf(value, "shared value");
  const copy = {};
  for (const key of Object.keys(value)) setField(copy, key, clone((value as Fields)[key]));
  return copy;
}

/** Gives the values of a turn's reads of shared state, of which some are stored as changes to the read before. */
export class SharedValues {
  readonly #latest = new Map<string, Versions>();
  readonly #reads = new Map<string, { versions: Versions; count: number }>();

  /** Must be given each completion in the recorded order, whether or not the handler asks for it. */
  add({ key, shared, value, changes }: Completion): void {
    if (shared === undefined) return;
    if (value) return void this.#latest.set(shared, { first: value, writes: [] });
    const versions = this.#latest.get(shared);
    if (!versions || !changes) return;
    for (const write of changes) versions.writes.push(write);
    this.#reads.set(key, { versions, count: versions.writes.length });
  }

  valueOf({ key, value }: Completion): unknown {
    if (value) return unpack(value);
    const read = this.#reads.get(key);
    if (!read) throw new Error(`The read ${key} follows none.`);
    const { versions, count } = read;
    const { first, writes, built } = versions;
    const from = built && built.count <= count ? built : { value: unpack(first), count: 0 };
    versions.built = { value: writes.slice(from.count, count).reduce(applyWrite, from.value), count };
    return clone(versions.built.value);
  }
}
