import { type Fields, isObject, isPlain, setField } from "../values/plain.ts";

/**
 * A draft copies each object of the committed state when a handler first reaches it. The committed state therefore
 * never changes, and what the handler did not reach is shared, which lets `diff` skip it.
 */

/** Called before each change; it throws to forbid it. */
export type WriteGuard = () => void;

const WORKING_COPY = Symbol("working copy");

const SET_WRITERS = new Set<PropertyKey>(["add", "delete", "clear"]);
const MAP_WRITERS = new Set<PropertyKey>(["set", "delete", "clear"]);

/** What a draft holds now, or the value itself if it is no draft. Its children may be drafts in turn. */
export function undraft(value: unknown): unknown {
  return isObject(value) ? ((value as { [WORKING_COPY]?: object })[WORKING_COPY] ?? value) : value;
}

export function createDraft<T>(base: T, guard: WriteGuard): T {
  if (!isObject(base)) return base;
  if (Array.isArray(base) || isPlain(base)) return draftFields(base, guard) as T;
  if (base instanceof Map) return draftMap(base, guard) as T;
  if (base instanceof Set) {
    const members = new Set([...(base as Set<unknown>)].map((member) => createDraft(member, guard)));
    return guardMethods(members, (name) => SET_WRITERS.has(name) && guard()) as T;
  }
  // The rest keep their data in internal slots, where a proxy would break native code. A change shows in the diff.
  if (Buffer.isBuffer(base)) return Buffer.from(base) as T;
  return base instanceof URL ? (new URL(base) as T) : structuredClone(base);
}

function draftFields(base: Fields | unknown[], guard: WriteGuard): object {
  const prototype = Object.getPrototypeOf(base) as object | null;
  const copy = Array.isArray(base) ? base.slice() : { ...base };
  if (prototype === null) Object.setPrototypeOf(copy, null);

  const read = (key: string | symbol) => {
    const value: unknown = Reflect.get(copy, key);
    if (!isObject(value) || !Object.hasOwn(base, key) || value !== Reflect.get(base, key)) return value;
    const draft = createDraft(value, guard);
    setField(copy, key, draft);
    return draft;
  };
  return new Proxy(copy, {
    get: (_, key) => (key === WORKING_COPY ? copy : read(key)),
    set(_, key, value) {
      guard();
      setField(copy, key, value);
      return true;
    },
    deleteProperty(_, key) {
      guard();
      return Reflect.deleteProperty(copy, key);
    },
    defineProperty(_, key, descriptor) {
      guard();
      // Once frozen, a field could no longer be swapped for its draft.
      read(key);
      return Reflect.defineProperty(copy, key, descriptor);
    },
  });
}

function draftMap(base: Map<unknown, unknown>, guard: WriteGuard): object {
  const copy = new Map(base);
  const reach = (key: unknown) => {
    const value = copy.get(key);
    if (isObject(value) && value === base.get(key)) copy.set(key, createDraft(value, guard));
  };
  return guardMethods(copy, (name, [key]) => {
    if (MAP_WRITERS.has(name)) guard();
    else if (name === "get") reach(key);
    else if (name !== "has" && name !== "keys") for (const each of copy.keys()) reach(each);
  });
}

function guardMethods(copy: object, before: (name: PropertyKey, args: unknown[]) => unknown): object {
  const draft: object = new Proxy(copy, {
    get(_, name) {
      if (name === WORKING_COPY) return copy;
      const member: unknown = Reflect.get(copy, name);
      if (typeof member !== "function" || name === "constructor") return member;
      return (...args: unknown[]) => {
        before(name, args);
        const result: unknown = member.apply(copy, args);
        return result === copy ? draft : result;
      };
    },
  });
  return draft;
}

/** Guards state that is not plain data. What its own methods change cannot be seen from outside. */
export function guardInstance<T>(value: T, guard: WriteGuard): T {
  if (!isObject(value) || ArrayBuffer.isView(value)) return value;
  return new Proxy(value, {
    get(target, name) {
      const member: unknown = Reflect.get(target, name);
      if (typeof member !== "function") return Object.isFrozen(target) ? member : guardInstance(member, guard);
      if (Array.isArray(target)) return member;
      return (...args: unknown[]): unknown => {
        if ((target instanceof Map && MAP_WRITERS.has(name)) || (target instanceof Set && SET_WRITERS.has(name)))
          guard();
        return member.apply(target, args);
      };
    },
    set: (target, name, member) => (guard(), Reflect.set(target, name, member)),
    deleteProperty: (target, name) => (guard(), Reflect.deleteProperty(target, name)),
  });
}
