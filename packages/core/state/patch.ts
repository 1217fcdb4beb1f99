import { type Packed, unpack } from "../values/codec.ts";
import { type Fields, setField } from "../values/plain.ts";

/** The value at `path` is replaced, deleted, or (for a list, set or string) spliced. A set's member is deleted as a key is. */
export type Patch =
  | [op: "set", path: unknown[], value: unknown]
  | [op: "delete", path: unknown[]]
  | [op: "splice", path: unknown[], start: number, remove: number, insert: unknown[]]
  | [op: "append", path: unknown[], text: string];

/** An actor's stored state: lists of patches, of which the first sets the whole value. */
export type PatchLog = Packed[];

function childOf(parent: unknown, key: unknown): unknown {
  if (parent instanceof Map) return parent.get(key);
  return (parent as Fields)[key as string];
}

function patched(value: unknown, patch: Exclude<Patch, ["delete", unknown[]]>): unknown {
  if (patch[0] === "set") return patch[2];
  if (patch[0] === "append") return (value as string) + patch[2];

  const [, , start, remove, insert] = patch;
  if (value instanceof Set && start === value.size) {
    for (const member of insert) value.add(member);
    return value;
  }
  const list = value instanceof Set ? [...(value as Set<unknown>)] : (value as unknown[]);
  // Spreading `insert` into one call would overflow the stack when it is long.
  const tail = list.splice(start).slice(remove);
  for (const item of insert) list.push(item);
  for (const item of tail) list.push(item);
  return value instanceof Set ? new Set(list) : list;
}

/** Applies patches in place, and returns the root, which a patch may have replaced. */
export function applyPatches(root: unknown, patches: Patch[]): unknown {
  const holder = { root };
  for (const patch of patches) {
    let parent: unknown = holder;
    let key: unknown = "root";
    for (const next of patch[1]) [parent, key] = [childOf(parent, key), next];

    if (patch[0] === "delete") {
      if (parent instanceof Map || parent instanceof Set) parent.delete(key);
      else delete (parent as Fields)[key as string];
    } else {
      const value = patched(childOf(parent, key), patch);
      if (parent instanceof Map) parent.set(key, value);
      else setField(parent as object, key as string, value);
    }
  }
  return holder.root;
}

export function replayPatches(log: PatchLog, from?: unknown): unknown {
  return log.reduce((state, patches) => applyPatches(state, unpack(patches) as Patch[]), from);
}
