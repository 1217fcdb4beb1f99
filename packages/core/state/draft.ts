import { TroupeError } from "../errors.ts";
import { type Fields, isObject, isPlain, setField } from "../values/plain.ts";
import { isLeaf, type Leaf } from "./leaves.ts";
import { type Container, isWide, Overlay } from "./overlay.ts";

/**
 * A draft copies each object of the committed state when a handler first reaches it. The committed state therefore
 * never changes, and what the handler did not reach is shared, which lets `diff` skip it. A wide container is not even
 * copied while the handler uses it key by key: its changes go to an overlay, until something needs the whole.
 */

export interface DraftHooks {
  /** Called before each change, with what is put in. It throws to forbid the change. */
  beforeWrite: (...values: unknown[]) => void;
  /** Told of each value that no proxy can watch, such as a date, as it is handed out. */
  onLeaf?: (leaf: Leaf) => void;
  /** Given each object that is read and was put in during this turn, and so is the handler's own and no draft. */
  onAdded?: (value: object) => object;
}

const unstorable = (what: string) => new TroupeError("UNSTORABLE_VALUE", `Cannot store ${what} in ctx.state.`);
const isItemKey = (key: string | symbol) => key === "length" || (typeof key === "string" && /^\d+$/.test(key));

const WORKING_COPY = Symbol("working copy");
const INSPECT = Symbol.for("nodejs.util.inspect.custom");

/** More writes than this in the middle of a list are probably a shift, which only a comparison of the whole finds. */
const FEW_ITEMS = 8;

export const SET_WRITERS = new Set<PropertyKey>(["add", "delete", "clear"]);
export const MAP_WRITERS = new Set<PropertyKey>(["set", "delete", "clear"]);

/** The container that a draft's proxy stands for. It is empty for as long as there is an overlay. */
class WorkingCopy<T extends Container> {
  overlay: Overlay | undefined;

  constructor(
    base: T,
    readonly target: T,
    private readonly copyBase: () => void,
  ) {
    if (!isWide(base)) {
      copyBase();
      return;
    }
    this.overlay = new Overlay(base);
    // `console.log` looks past a proxy's traps.
    Object.defineProperty(target, INSPECT, { value: () => this.whole(), configurable: true });
  }

  whole(): T {
    const { overlay, target } = this;
    if (!overlay) return target;
    this.overlay = undefined;
    Reflect.deleteProperty(target, INSPECT);
    this.copyBase();
    overlay.applyTo(target);
    return target;
  }
}

const workingCopyOf = (value: unknown) =>
  isObject(value) ? (value as { [WORKING_COPY]?: WorkingCopy<Container> })[WORKING_COPY] : undefined;

export const isDraft = (value: unknown): boolean => workingCopyOf(value) !== undefined;

/** What a draft holds now, or the value itself if it is no draft. Its children may be drafts in turn. */
export const undraft = (value: unknown): unknown => workingCopyOf(value)?.whole() ?? value;

/** All that tells a draft from `base`, if it is a draft of that and has not been copied. */
export function overlayOn(base: unknown, value: unknown): Overlay | undefined {
  const overlay = workingCopyOf(value)?.overlay;
  return overlay?.base === base ? overlay : undefined;
}

/** What a handler gets for a value in its state. */
export function asRead(value: unknown, { onAdded, onLeaf }: DraftHooks): unknown {
  if (!isObject(value) || isDraft(value)) return value;
  if (isLeaf(value)) onLeaf?.(value);
  return onAdded && isContainer(value) ? onAdded(value) : value;
}

export const isContainer = (value: unknown): value is Container =>
  Array.isArray(value) || isPlain(value) || value instanceof Map || value instanceof Set;

export function createDraft<T>(base: T, hooks: DraftHooks): T {
  if (!isObject(base)) return base;
  if (Array.isArray(base) || isPlain(base)) return draftFields(base, hooks) as T;
  if (base instanceof Map) return draftMap(base, hooks) as T;
  if (base instanceof Set) return draftSet(base, hooks) as T;

  // The rest keep their data in internal slots, where a proxy would break native code. A change shows in the diff.
  const copy = Buffer.isBuffer(base) ? Buffer.from(base) : base instanceof URL ? new URL(base) : structuredClone(base);
  if (isLeaf(copy)) hooks.onLeaf?.(copy);
  // A field that is added to a date would not be stored. Libraries add caches to bytes, which are no loss.
  return (ArrayBuffer.isView(copy) ? copy : Object.preventExtensions(copy)) as T;
}

function copyFields(base: Fields | unknown[], copy: Fields | unknown[]): void {
  if (Array.isArray(base)) for (const item of base) (copy as unknown[]).push(item);
  else for (const key of Object.keys(base)) setField(copy, key, base[key]);
}

function draftFields(base: Fields | unknown[], hooks: DraftHooks): object {
  const isList = Array.isArray(base);
  const copy: Fields | unknown[] = isList ? [] : {};
  if (Object.getPrototypeOf(base) === null) Object.setPrototypeOf(copy, null);
  const working = new WorkingCopy(base, copy, () => copyFields(base, copy));
  const draft = (value: unknown) => createDraft(value, hooks);
  let itemsWritten = 0;

  const read = (key: string | symbol): unknown => {
    const { overlay } = working;
    if (overlay && isList && key === "length") return overlay.length;
    if (overlay?.has(key)) return overlay.get(key, draft);
    const value: unknown = Reflect.get(copy, key);
    if (!isObject(value) || !Object.hasOwn(base, key) || value !== Reflect.get(base, key)) return value;
    setField(copy, key, draft(value));
    return Reflect.get(copy, key);
  };
  const beforeSet = (key: string | symbol, value: unknown) => {
    hooks.beforeWrite(value);
    if (isList && !isItemKey(key)) throw unstorable(`the field ${String(key)} of an array`);
  };
  /** A list's overlay takes what `push` and `pop` do, and a few writes in place. Gives false for anything else. */
  const setInOverlay = (overlay: Overlay, key: string, value: unknown): boolean => {
    if (isList && key === "length") {
      const dropsHole = value === overlay.length - 1 && value >= 0 && !overlay.has(String(value));
      if (dropsHole) overlay.length--;
      return dropsHole || value === overlay.length;
    }
    if (isList) {
      const index = Number(key);
      if (String(index) !== key || index > overlay.length) return false;
      if (index === overlay.length) overlay.length++;
      else if (++itemsWritten > FEW_ITEMS) return false;
    }
    overlay.set(key, value);
    return true;
  };

  return new Proxy(copy, {
    get(_, key) {
      if (key === WORKING_COPY) return working;
      const value = read(key);
      if (!isObject(value)) return value;
      // A proxy must give a frozen field as it is.
      return Object.isExtensible(copy) || !Object.isFrozen(copy) || isLeaf(value) ? asRead(value, hooks) : value;
    },
    has: (_, key) => working.overlay?.has(key) || Reflect.has(copy, key),
    ownKeys: () => Reflect.ownKeys(working.whole()),
    getOwnPropertyDescriptor(_, key) {
      const { overlay } = working;
      if (overlay && !(isList && key === "length")) {
        const isOwn = overlay.has(key);
        if (typeof key === "string")
          return isOwn ? { value: read(key), writable: true, enumerable: true, configurable: true } : undefined;
      }
      working.whole();
      read(key);
      return Reflect.getOwnPropertyDescriptor(copy, key);
    },
    set(_, key, value) {
      beforeSet(key, value);
      const { overlay } = working;
      if (!overlay || typeof key !== "string" || !setInOverlay(overlay, key, value))
        setField(working.whole(), key, value);
      return true;
    },
    deleteProperty(_, key) {
      hooks.beforeWrite();
      const { overlay } = working;
      if (!overlay || (isList && key !== String(overlay.length - 1)))
        return Reflect.deleteProperty(working.whole(), key);
      overlay.delete(key);
      return true;
    },
    defineProperty(_, key, descriptor) {
      beforeSet(key, descriptor.value);
      working.whole();
      if (!(descriptor.enumerable ?? Object.hasOwn(copy, key)) && !(isList && key === "length"))
        throw unstorable(`the hidden field ${String(key)}`);
      // Once frozen, a field could no longer be swapped for its draft.
      read(key);
      return Reflect.defineProperty(copy, key, descriptor);
    },
    preventExtensions: () => Reflect.preventExtensions(working.whole()),
    setPrototypeOf: (_, prototype) => Reflect.setPrototypeOf(working.whole(), prototype),
  });
}

function draftMap(base: Map<unknown, unknown>, hooks: DraftHooks): object {
  const copy = new Map<unknown, unknown>();
  const working = new WorkingCopy(base, copy, () => {
    // A key that is an object can be changed too. Its value then goes with it, since the base knows it by the old key.
    for (const [key, value] of base) {
      if (isObject(key)) copy.set(createDraft(key, hooks), createDraft(value, hooks));
      else copy.set(key, value);
    }
  });
  const reach = (key: unknown) => {
    const value = copy.get(key);
    if (isObject(value) && value === base.get(key)) copy.set(key, createDraft(value, hooks));
  };
  return guardMethods(working, hooks, MAP_WRITERS, (name, [key]) => {
    if (name === "get") reach(key);
    else if (!MAP_WRITERS.has(name) && name !== "has" && name !== "keys") for (const each of copy.keys()) reach(each);
  });
}

function draftSet(base: Set<unknown>, hooks: DraftHooks): object {
  const copy = new Set<unknown>();
  const working = new WorkingCopy(base, copy, () => base.forEach((member) => copy.add(createDraft(member, hooks))));
  return guardMethods(working, hooks, SET_WRITERS);
}

type Collection = Map<unknown, unknown> | Set<unknown>;

/** `before` is told of each call that goes to the whole copy. */
function guardMethods<T extends Collection>(
  working: WorkingCopy<T>,
  hooks: DraftHooks,
  writers: Set<PropertyKey>,
  before?: (name: PropertyKey, args: unknown[]) => void,
): object {
  const copy = working.target;
  const call = (name: PropertyKey, method: (...args: unknown[]) => unknown, args: unknown[]): unknown => {
    const [key, value] = args;
    // An object as a key has no identity that a patch could name.
    const overlay = isObject(key) ? undefined : working.overlay;
    if (overlay && name === "has") return overlay.has(key);
    if (overlay && name === "get") return overlay.get(key, (reached) => createDraft(reached, hooks));
    if (overlay && name === "delete") return overlay.delete(key);
    if (overlay && (name === "set" || name === "add")) {
      if (name === "set") overlay.set(key, value);
      else if (!overlay.has(key)) overlay.set(key, key);
      return copy;
    }
    working.whole();
    before?.(name, args);
    return method.apply(copy, args);
  };
  const draft: object = new Proxy(copy, {
    get(_, name) {
      if (name === WORKING_COPY) return working;
      const { overlay } = working;
      if (overlay && name === "size") return (overlay.base as T).size - overlay.removed.size + overlay.added.size;
      const member: unknown = Reflect.get(copy, name);
      if (typeof member !== "function" || name === "constructor" || name === INSPECT) return member;
      return (...args: unknown[]) => {
        if (writers.has(name)) hooks.beforeWrite(...args);
        const result = call(name, member as () => unknown, args);
        return result === copy ? draft : asRead(result, hooks);
      };
    },
    set(_, name) {
      throw unstorable(`the field ${String(name)} of a ${copy.constructor.name}`);
    },
    preventExtensions: () => Reflect.preventExtensions(working.whole()),
  });
  return draft;
}
