import { TroupeError } from "../errors.ts";
import { tolerated } from "../eventual.ts";
import type { SharedState } from "../graph/context.ts";
import { checkName, quote } from "../names.ts";
import type { SharedWrite } from "../run/entries.ts";
import { applyWrite } from "../run/shared.ts";
import { pack } from "../values/codec.ts";
import { isPlain } from "../values/plain.ts";
import type { Turn } from "./turn.ts";

/** `ctx.shared`. `check` throws where the context may not be used. */
export function sharedStateOf(turn: Turn, check: (method: string) => void): SharedState {
  const write = (op: SharedWrite["op"], key: string, value: unknown, problem?: string | false) => {
    check(`shared.${op}`);
    checkName("A shared key", key);
    if (problem) throw new TroupeError("INVALID_ARGUMENT", `shared.${op}(${quote(key)}) needs ${problem}.`);
    turn.writes.add({ shared: { op, key, operand: pack(value, `shared value ${quote(key)}`) } });
  };

  const read = async (name: string) => {
    check("shared.get");
    checkName("A shared key", name);
    const { count } = turn.writes;
    const key = turn.keyFor(`get:${name}`);
    const stored = await turn.request(key, "other", () => turn.record({ type: "read", key, name }));
    return turn.writes.unseenBy(stored, name, count).reduce(applyWrite, turn.replay.sharedValues.valueOf(stored));
  };

  return {
    get: <T>(key: string) => tolerated(read(key)) as Promise<T | undefined>,
    set: (key, value) => write("set", key, value),
    append: (key, item) => write("append", key, item),
    merge: (key, fields) => write("merge", key, fields, !isPlain(fields) && "a plain object"),
    add: (key, amount) => write("add", key, amount, !Number.isFinite(amount) && "a finite number"),
    delete: (key) => write("delete", key, undefined),
  };
}
