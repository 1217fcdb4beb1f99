import { TroupeError } from "../errors.ts";
import { quote } from "../names.ts";
import { unpack } from "../values/codec.ts";
import { type Fields, isPlain, setField } from "../values/plain.ts";
import type { SharedWrite } from "./entries.ts";
import { ROOT_SCOPE } from "./lookups.ts";
import type { RunState } from "./state.ts";

/** The value of a shared key after a write. It may change `current` in place. */
export function applyWrite(current: unknown, { op, key, operand }: SharedWrite): unknown {
  const value = unpack(operand);
  const wrongType = (needed: string) =>
    new TroupeError("SHARED_TYPE", `shared.${op}(${quote(key)}) needs ${needed}, but the key holds something else.`);

  switch (op) {
    case "set":
    case "delete":
      return value;
    case "add":
      if (current !== undefined && typeof current !== "number") throw wrongType("a number");
      return (current ?? 0) + (value as number);
    case "append":
      if (current === undefined) return [value];
      if (!Array.isArray(current)) throw wrongType("a list");
      current.push(value);
      return current;
    case "merge":
      if (current === undefined) return value;
      if (!isPlain(current)) throw wrongType("an object");
      for (const [name, field] of Object.entries(value as Fields)) setField(current, name, field);
      return current;
  }
}

/** The keys of the root's shared state that the workflow shows in its result. */
export function reportedBy({ shape, scopes, reported }: RunState): Map<string, unknown> {
  const shared = scopes.get(ROOT_SCOPE)?.shared ?? reported;
  return new Map(Object.keys(shape.reports ?? {}).flatMap((key) => (shared?.has(key) ? [[key, shared.get(key)]] : [])));
}
