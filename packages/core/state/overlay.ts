import { type Fields, setField } from "../values/plain.ts";

export type Container = Fields | unknown[] | Map<unknown, unknown> | Set<unknown>;

/** Up to this many entries, a container is quick to copy and compare whole. */
const NARROW = 256;

/** Counting an object's keys costs as much as copying it. A commit changes it in place, so once is enough. */
const wideObjects = new WeakSet<object>();

export function isWide(container: Container): boolean {
  if (Array.isArray(container)) return container.length > NARROW;
  if (container instanceof Map || container instanceof Set) return container.size > NARROW;
  if (!wideObjects.has(container) && Object.keys(container).length > NARROW) wideObjects.add(container);
  return wideObjects.has(container);
}

/**
 * What a handler has done to a wide container of the committed state, kept beside it in place of a copy. A list's keys
 * are its indexes as text, and a set's are its members.
 */
export class Overlay {
  /** The entries that keep their place, and have been written or reached. */
  readonly replaced = new Map<unknown, unknown>();
  readonly removed = new Set<unknown>();
  /** In order. A key that was removed and set again is in both. */
  readonly added = new Map<unknown, unknown>();
  /** For a list. */
  length: number;

  constructor(readonly base: Container) {
    this.length = Array.isArray(base) ? base.length : 0;
  }

  #isInPlace(key: unknown): boolean {
    const { base } = this;
    const isInBase = base instanceof Map || base instanceof Set ? base.has(key) : Object.hasOwn(base, key as string);
    return isInBase && !this.removed.has(key);
  }

  baseValue(key: unknown): unknown {
    const { base } = this;
    return base instanceof Map ? base.get(key) : base instanceof Set ? key : (base as Fields)[key as string];
  }

  has(key: unknown): boolean {
    return this.added.has(key) || this.#isInPlace(key);
  }

  /** `draft` is given a value of the base when that is first reached. */
  get(key: unknown, draft: (value: unknown) => unknown): unknown {
    if (this.added.has(key) || !this.#isInPlace(key)) return this.added.get(key);
    if (this.replaced.has(key)) return this.replaced.get(key);
    const value = this.baseValue(key);
    const drafted = draft(value);
    if (!Object.is(drafted, value)) this.replaced.set(key, drafted);
    return drafted;
  }

  set(key: unknown, value: unknown): void {
    (this.#isInPlace(key) ? this.replaced : this.added).set(key, value);
  }

  delete(key: unknown): boolean {
    if (!this.#isInPlace(key)) return this.added.delete(key);
    this.replaced.delete(key);
    this.removed.add(key);
    return true;
  }

  /** Makes the same changes to a copy of the base. */
  applyTo(copy: Container): void {
    for (const key of this.removed) {
      if (copy instanceof Map || copy instanceof Set) copy.delete(key);
      else Reflect.deleteProperty(copy, key as string);
    }
    for (const [key, value] of [...this.replaced, ...this.added]) {
      if (copy instanceof Map) copy.set(key, value);
      else if (copy instanceof Set) copy.add(key);
      else setField(copy, key as string, value);
    }
    if (Array.isArray(copy)) copy.length = this.length;
  }
}
