import { type ErrorInfo, fault } from "../errors.ts";
import { quote } from "../names.ts";
import { NO_LIMITS, pack, unpack } from "../values/codec.ts";
import type { SharedPrefix } from "./entries.ts";
import { scopeOf } from "./lookups.ts";
import type { RunState, Task } from "./state.ts";

/** The message of a call that begins with a shared list. The fold puts it together, so the journal has no copy of the list. */
export function messageAfter(state: RunState, task: Task, { key, operand }: SharedPrefix): Uint8Array | ErrorInfo {
  const list = scopeOf(state, scopeOf(state, task.scope).sharesWith).shared.get(key) ?? [];
  if (!Array.isArray(list))
    return fault("SHARED_TYPE", `sharedPrefix needs a list, but the key ${quote(key)} holds something else.`);
  return pack(list.concat(unpack(operand)), "message", NO_LIMITS);
}
