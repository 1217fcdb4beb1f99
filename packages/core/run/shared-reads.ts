import { NO_LIMITS, pack } from "../values/codec.ts";
import type { SharedWrite } from "./entries.ts";
import { logOf, scopeOf } from "./lookups.ts";
import type { Completion, RunState, Scope, SharedChanges, Task, TaskLog } from "./state.ts";

/**
 * A task keeps what each of its reads of shared state gave, for replay. After its first read of a large value it keeps
 * only the writes that have come since, or a loop of reads would hold the value once for each.
 */

/** A smaller value is kept whole. */
const LARGE_BYTES = 256;
/** About what a write takes besides its key and operand. */
const WRITE_BYTES = 20;

export function noteWrite({ sharedChanges }: Scope, write: SharedWrite): void {
  const changes = sharedChanges?.get(write.key);
  if (!changes) return;
  changes.writes.push(write);
  changes.room -= write.operand.length + write.key.length + WRITE_BYTES;
  if (changes.room < 0 || write.op === "set" || write.op === "delete") sharedChanges?.delete(write.key);
}

export function readShared(state: RunState, task: Task, name: string): Omit<Completion, "key"> {
  const keeper = scopeOf(state, scopeOf(state, task.scope).sharesWith);
  const log = logOf(task);
  const { written } = log;
  const [since, seen] = log.lastReads?.get(name) ?? [];
  let changes = keeper.sharedChanges?.get(name);
  if (changes && changes.since === since) {
    log.lastReads?.set(name, [since, changes.writes.length]);
    return { shared: name, changes: changes.writes.slice(seen), written };
  }

  const value = pack(keeper.shared.get(name), "shared value", NO_LIMITS);
  log.lastReads?.delete(name);
  if (value.length < LARGE_BYTES || !state.format) return { value, written };
  changes ??= { since: state.entries, writes: [], room: value.length };
  (keeper.sharedChanges ??= new Map<string, SharedChanges>()).set(name, changes);
  (log.lastReads ??= new Map()).set(name, [changes.since, changes.writes.length]);
  return { shared: name, value, written };
}

/** Takes completions out of a log. A read that a later one follows stays, under a key that no call has. */
export function keepCompletions(log: TaskLog, isKept: (completion: Completion) => boolean): void {
  const followed = new Set<string | undefined>();
  const kept: Completion[] = [];
  for (const completion of log.completions.toReversed()) {
    const isFollowed = followed.delete(completion.shared);
    if (isKept(completion)) kept.push(completion);
    else if (isFollowed) kept.push({ ...completion, key: "", spare: true });
    else continue;
    if (completion.changes) followed.add(completion.shared);
  }
  log.completions = kept.reverse();
  log.lastReads = undefined;
}
