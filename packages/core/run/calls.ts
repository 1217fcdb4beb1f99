import { fault } from "../errors.ts";
import { nodeOf } from "../graph/shape.ts";
import { quote } from "../names.ts";
import { type Packed, PACKED_UNDEFINED } from "../values/codec.ts";
import { complete, failWait } from "./closing.ts";
import { writeToActor } from "./letters.ts";
import { actorOf, callerOf, certain, graphOf, ROOT_SCOPE, scopeOf, waitOf } from "./lookups.ts";
import type { Caller, CallWait, CodeRef, RunState, Scope, Task } from "./state.ts";
import { addTask } from "./tasks.ts";
import type { Transition } from "./transition.ts";

/** Starts an instance of a graph, with `input` on its way to the start. */
export function openScope(step: Transition, code: CodeRef, input: Packed, caller?: Caller): Scope {
  const { state } = step;
  const id = state.counts.scopes++;
  const scope: Scope = {
    id,
    code,
    caller,
    tasks: new Set(),
    busy: new Map(),
    actors: new Map(),
    joins: new Map(),
    sharesWith: id,
    shared: new Map(),
    outputs: [],
    held: [],
  };
  state.scopes.set(id, scope);

  const graph = graphOf(state, scope);
  const parent = caller && state.tasks.get(caller.task);
  if (parent && graph.inheritsShared) scope.sharesWith = scopeOf(state, parent.scope).sharesWith;
  if (!graph.keyed) addTask(step, scope, { node: graph.start, message: { value: input }, from: [] });
  return scope;
}

/** Starts as many of a call's inputs as its concurrency allows, or completes it if none is left. */
export function advanceCall(step: Transition, task: Task, key: string, call: CallWait): void {
  if (call.results.size === call.inputs.length) {
    const results = call.inputs.map((_, index) => call.results.get(index) as Packed);
    return complete(step, task, { key, value: call.gives === "each" ? results : results[0] });
  }
  while (call.started < call.inputs.length && call.children.size < (call.concurrency ?? Infinity)) {
    const caller = { task: task.id, key, index: call.started++ };
    const value = call.inputs[caller.index] as Packed;
    // The child holds the input from here on, and a checkpoint need not.
    call.inputs[caller.index] = PACKED_UNDEFINED;
    if (!call.results.has(caller.index) && !startChild(step, task, caller, call, value)) return;
  }
}

/** Gives false if starting it failed the call. */
function startChild(step: Transition, task: Task, caller: Caller, call: CallWait, value: Packed): boolean {
  const { state } = step;
  const { target } = call;
  if (target.in === "actor") return writeToActor(step, task, caller, call, value);
  const home = scopeOf(state, target.in === "root" ? ROOT_SCOPE : task.scope);
  const shape = target.in === "guest" ? target.shape : certain(nodeOf(graphOf(state, home), target.id), "such target");

  if (shape.graph) {
    const code: CodeRef =
      target.in === "guest" ? { host: caller, path: [] } : { ...home.code, path: [...home.code.path, shape.id] };
    call.children.set(caller.index, { scope: openScope(step, code, value, caller).id });
    return true;
  }
  const guest = target.in === "guest" ? true : undefined;
  const child = addTask(step, home, { node: shape.id, message: { value }, from: [task.node], caller, guest });
  call.children.set(caller.index, { task: child.id });
  if (child.phase !== "queued" || !waitsForItself(state, child)) return true;
  const problem = `${quote(task.node)} called ${quote(shape.id)}, which takes one message at a time and is itself waiting for that call.`;
  failWait(step, caller, fault("DEADLOCK", problem));
  return false;
}

/** Whether the task that holds `queued`'s actor waits for `queued`, through any chain of calls and mailboxes. */
function waitsForItself(state: RunState, queued: Task): boolean {
  const holder = actorOf(state, queued)?.holder;
  const waiters = new Set([queued.id]);
  for (const id of waiters) {
    if (id === holder) return true;
    const task = state.tasks.get(id);
    if (!task) continue;
    const caller = callerOf(state, task);
    if (caller) waiters.add(caller.task);
    const actor = actorOf(state, task);
    if (actor?.holder === id) for (const behind of actor.mailbox.items.slice(actor.mailbox.head)) waiters.add(behind);
  }
  return false;
}

/** Gives a caller what its child produced: an executor's return value, or a workflow's outputs. */
export function returnTo(step: Transition, caller: Caller, produced: Packed[]): void {
  const task = step.state.tasks.get(caller.task);
  const call = waitOf(step.state, caller);
  if (!task || call?.kind !== "call") return;
  call.children.delete(caller.index);
  call.results.set(caller.index, call.gives === "outputs" ? produced : (produced.at(-1) ?? PACKED_UNDEFINED));
  advanceCall(step, task, caller.key, call);
}
