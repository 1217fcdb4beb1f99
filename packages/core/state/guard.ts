import { isObject } from "../values/plain.ts";
import { type DraftHooks, isContainer, isDraft, MAP_WRITERS, SET_WRITERS } from "./draft.ts";
import { isLeaf, type Leaf } from "./leaves.ts";

/** For what is in a state and is no draft: what a handler has just put in, and what `restore` has made. */

/** Gives the leaves in a value, but for those in drafts and in the containers that have been `seen`. */
export function leavesIn(value: unknown, seen = new WeakSet<object>()): Leaf[] {
  const leaves: Leaf[] = [];
  for (const left = [value]; left.length > 0;) {
    const next = left.pop();
    if (!isObject(next) || isDraft(next)) continue;
    if (isLeaf(next)) leaves.push(next);
    if (!isContainer(next) || seen.has(next)) continue;
    seen.add(next);
    const children: Iterable<unknown> = next instanceof Map || next instanceof Set ? next : Object.values(next);
    for (const child of children) if (isObject(child)) left.push(child);
  }
  return leaves;
}

/** Guards a value for a step. What its own methods change cannot be seen from outside. */
export function guardInstance<T>(value: T, hooks: Pick<DraftHooks, "beforeWrite" | "onLeaf">): T {
  const { beforeWrite, onLeaf } = hooks;
  if (!isObject(value) || isDraft(value)) return value;
  if (isLeaf(value)) return (onLeaf?.(value), value);
  const showLeaves = (unguarded: unknown) => onLeaf && leavesIn(unguarded).forEach(onLeaf);
  return new Proxy(value, {
    get(target, name) {
      const member: unknown = Reflect.get(target, name);
      if (typeof member !== "function") {
        if (!Object.isFrozen(target)) return guardInstance(member, hooks);
        showLeaves(member);
        return member;
      }
      if (Array.isArray(target)) return member;
      return (...args: unknown[]): unknown => {
        const writers = target instanceof Map ? MAP_WRITERS : target instanceof Set ? SET_WRITERS : undefined;
        if (writers?.has(name)) beforeWrite();
        if (writers && name !== "has")
          showLeaves(target instanceof Map && name === "get" ? target.get(args[0]) : target);
        return member.apply(target, args);
      };
    },
    set: (target, name, member) => (beforeWrite(), Reflect.set(target, name, member)),
    deleteProperty: (target, name) => (beforeWrite(), Reflect.deleteProperty(target, name)),
  });
}
