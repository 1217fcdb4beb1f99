import type { Clock } from "../clock.ts";
import { type GraphShape, memberOf, type MemberShape } from "../graph/shape.ts";
import { emptyQueue } from "../queue.ts";
import type { ActorState, Caller, RunState, Scope, Task, TaskLog, Wait, WaitRef } from "./state.ts";

/** How the parts of a run's state are found from each other. */

export const ROOT_SCOPE = 0;

/** For what the state's own invariants guarantee. */
export function certain<T>(value: T | undefined, what: string): T {
  if (value === undefined) throw new Error(`The run's state has no ${what}.`);
  return value;
}

export const scopeOf = (state: RunState, id: number): Scope => certain(state.scopes.get(id), "such scope");

export const waitOf = (state: RunState, { task, key }: WaitRef): Wait | undefined =>
  state.tasks.get(task)?.log?.waits.get(key);

export function guestOf(state: RunState, call: WaitRef): { shape: MemberShape; listedAs?: string } | undefined {
  const wait = waitOf(state, call);
  return wait?.kind === "call" && wait.target.in === "guest" ? wait.target : undefined;
}

export function graphOf(state: RunState, { code }: Scope): GraphShape {
  let graph = code.host ? guestOf(state, code.host)?.shape.graph : state.shape;
  for (const id of code.path) graph = graph && memberOf(graph, id)?.graph;
  return certain(graph, "graph for a scope");
}

export function shapeOfTask(state: RunState, task: Task): MemberShape {
  const { guest, caller, scope, node: member } = task;
  if (task.outpost ?? task.background) return { id: member };
  const shape =
    guest && caller ? guestOf(state, caller)?.shape : memberOf(graphOf(state, scopeOf(state, scope)), member);
  const own = certain(shape, "node for a task");
  return task.place ? { ...own, place: task.place } : own;
}

/** Where a task's actor lives. A guest is one actor for the whole run, under a name that no member can have. */
export function addressOf(task: Task): { scope: number; name: string } {
  const name = task.at === undefined ? task.node : `${task.node}@${task.at}`;
  return task.guest ? { scope: ROOT_SCOPE, name: `\0${name}` } : { scope: task.scope, name };
}

export function actorOf(state: RunState, task: Task): ActorState | undefined {
  if (task.background) return undefined;
  const { scope, name } = addressOf(task);
  return state.scopes.get(scope)?.actors.get(name);
}

export const newActor = (): ActorState => ({ version: 0, patches: [], mailbox: emptyQueue() });

export function logOf(task: Task): TaskLog {
  task.log ??= {
    completions: [],
    waits: new Map(),
    opened: 0,
    written: 0,
    marks: [],
    earlierWrites: [],
    clock: [],
    emitted: 0,
    lease: 0,
    reports: 0,
  };
  return task.log;
}

/** A call's key is `kind:name#occurrence`. */
export const nameIn = (key: string): string => key.slice(key.indexOf(":") + 1, key.lastIndexOf("#"));

export function renew(task: Task, call: string): void {
  const renewals = (logOf(task).renewals ??= new Map<string, number>());
  task.log?.partial?.delete(call);
  renewals.set(call, (renewals.get(call) ?? 0) + 1);
}

/** The call that waits for this task, directly or through its scope. */
export const callerOf = (state: RunState, task: Task): Caller | undefined =>
  task.caller ?? state.scopes.get(task.scope)?.caller;

/** Whether a handler that waits for this task may be tried again, and so take it up where it fails. */
export function isResumable(state: RunState, task: Task): boolean {
  const caller = callerOf(state, task);
  const call = caller && waitOf(state, caller);
  return call?.kind === "call" && call.resumable === true;
}

/** The same, but not for a handler that only a retry of the whole run would try again. */
export function isRetriedByCaller(state: RunState, task: Task): boolean {
  const caller = callerOf(state, task);
  const call = caller && waitOf(state, caller);
  return call?.kind === "call" && call.resumable === true && !call.onlyByRetry;
}

const LONGEST_PATH = 32;

/** Names a task by the calls that led to it, such as `pages[3]/fetch`. */
export function pathOf(state: RunState, task: Task): string {
  let path = task.node;
  let caller = callerOf(state, task);
  for (let depth = 0; caller; depth++) {
    const parent = state.tasks.get(caller.task);
    if (!parent || depth === LONGEST_PATH) return `…/${path}`;
    const wait = waitOf(state, caller);
    path = `${parent.node}${wait?.kind === "call" && wait.gives === "each" ? `[${caller.index}]` : ""}/${path}`;
    caller = callerOf(state, parent);
  }
  return path;
}

/** Clocks that are kept in step differ by less than this. */
const CLOCK_SKEW_MS = 1000;

/**
 * The time for the next entry. It does not go back because one node's clock is a little behind. But a journal that is
 * far ahead was written by a clock that was wrong, and following it would spoil every timer until that time.
 */
export function entryTime({ updatedAt }: RunState, clock: Clock): number {
  const now = clock.now();
  return now < updatedAt && updatedAt - now <= CLOCK_SKEW_MS ? updatedAt : now;
}
