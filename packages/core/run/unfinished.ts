import { signatureOf } from "../graph/shape.ts";
import { ensure } from "../maps.ts";
import { digest } from "../names.ts";
import { asBuffer, type Packed } from "../values/codec.ts";
import type { Outcome, Redo } from "./entries.ts";
import { graphOf, renew } from "./lookups.ts";
import type { Caller, CallWait, Child, RunState, Scope, Task, TaskLog, Unfinished } from "./state.ts";

/**
 * When a call fails and its handler may be tried again, what was at work on it is put aside with its stored steps. The
 * next attempt takes it up under the same ids, so that finished steps stand and the others keep their keys.
 */

/** For a task that was stopped from outside: the failures that it had not yet gone on from are tried again. */
function redoOf({ completions, waits, clock }: TaskLog): Redo {
  const wentOnUntil = waits.size > 0 ? completions.length : completions.findLastIndex(({ error }) => !error);
  const standing = completions.flatMap(({ key, error }, index) => (error && index < wentOnUntil ? key : []));
  return { standing, calls: [], clockReads: clock.length };
}

/** Its sleeps, signals and questions open again with their deadlines and ids. A call's timeout is for each attempt. */
function openWaitsOf({ waits, withdrawn }: TaskLog): TaskLog["withdrawn"] {
  const open = new Map(withdrawn);
  for (const [key, wait] of waits)
    if (wait.kind !== "call") open.set(key, { until: wait.until, id: wait.kind === "question" ? wait.id : undefined });
  return open;
}

function suspend(task: Task): Task {
  const { log, suspended } = task;
  task.suspended = {
    redo: suspended?.redo ?? (log && redoOf(log)),
    withdrawn: suspended ? undefined : log && openWaitsOf(log),
  };
  return task;
}

/** Must come before the scope is cancelled. `failed` is a task of its own that has just been removed. */
export function scopeAside(state: RunState, scope: Scope, failed?: Task): Extract<Unfinished, { scope: Scope }> {
  // A task that was called is put aside by the call that waits for it.
  const own = [...scope.tasks].flatMap((id) => state.tasks.get(id) ?? []).filter(({ caller }) => !caller);
  if (failed) own.splice(own.findLastIndex(({ id }) => id < failed.id) + 1, 0, failed);
  const alarms = [...scope.actors].flatMap(([node, { alarm }]): [string, number][] =>
    alarm === undefined ? [] : [[node, alarm]],
  );
  return { scope, signature: signatureOf(graphOf(state, scope)), tasks: scope.broken ? [] : own.map(suspend), alarms };
}

function unfinishedOf(state: RunState, child: Child): Unfinished | undefined {
  if ("actor" in child) return { message: child.message };
  if ("task" in child) {
    const task = state.tasks.get(child.task);
    return task && { task: suspend(task) };
  }
  const scope = state.scopes.get(child.scope);
  return scope && scopeAside(state, scope);
}

/** Must come before the call's children are cancelled. */
export function keepUnfinished(state: RunState, task: Task, key: string, call: CallWait): void {
  for (const [index, child] of call.children) {
    // An actor that follows its caller is interrupted now, so a retry has to send its message afresh.
    const isGivenUp = call.onlyByRetry && "actor" in child && state.followers?.has(child.message);
    if (isGivenUp) renew(task, `${key}/${index}`);
    const unfinished = isGivenUp ? undefined : unfinishedOf(state, child);
    if (!unfinished) continue;
    const calls = ensure(
      (state.unfinished ??= new Map()) as NonNullable<RunState["unfinished"]>,
      task.id,
      () => new Map(),
    );
    ensure(calls, key, () => new Map()).set(index, unfinished);
  }
}

export function keepLateReply(state: RunState, { task, key, index }: Caller, id: string, outcome: Outcome): void {
  const unfinished = state.unfinished?.get(task)?.get(key)?.get(index);
  if (unfinished && "message" in unfinished && unfinished.message === id) unfinished.outcome = outcome;
}

export function* everyUnfinished({ unfinished }: RunState): Generator<Unfinished> {
  for (const calls of unfinished?.values() ?? []) for (const inputs of calls.values()) yield* inputs.values();
}

export const tasksIn = (each: Unfinished): Task[] => ("task" in each ? [each.task] : "tasks" in each ? each.tasks : []);

export function unfinishedScope(state: RunState, id: number): Scope | undefined {
  if (state.failedWork?.root.scope.id === id) return state.failedWork.root.scope;
  for (const each of everyUnfinished(state)) if ("scope" in each && each.scope.id === id) return each.scope;
  return undefined;
}

export function takeUnfinished(state: RunState, { task, key, index }: Caller): Unfinished | undefined {
  const inputs = state.unfinished?.get(task)?.get(key);
  const unfinished = inputs?.get(index);
  inputs?.delete(index);
  return unfinished;
}

/** Forgets work that nobody will take up, with all that it had put aside in turn. */
export function discard(state: RunState, unwanted: Unfinished[]): void {
  for (const each of unwanted) {
    for (const task of tasksIn(each)) {
      task.suspended = undefined;
      for (const inner of takeAllOf(state, task)) unwanted.push(inner);
    }
  }
}

/** Removes and gives what the task's calls have left, or what one of them has. */
export function takeAllOf(state: RunState, task: Task, key?: string): Unfinished[] {
  const calls = state.unfinished?.get(task.id);
  if (!calls) return [];
  const taken = (key === undefined ? [...calls.values()] : [calls.get(key)]).flatMap((inputs) => [
    ...(inputs?.values() ?? []),
  ]);
  if (key === undefined) state.unfinished?.delete(task.id);
  else calls.delete(key);
  return taken;
}

export const hashOf = (value: Exclude<Packed, Packed[]>): string | undefined =>
  value instanceof Uint8Array ? digest(value) : value.hash.split(".")[0];

/** A call that is made again with another message is another call, and so starts afresh. */
export function isSameMessage(before: Packed | undefined, now: Packed): boolean {
  if (before instanceof Uint8Array && now instanceof Uint8Array) return asBuffer(before).equals(now);
  return before !== undefined && !Array.isArray(before) && !Array.isArray(now) && hashOf(before) === hashOf(now);
}
