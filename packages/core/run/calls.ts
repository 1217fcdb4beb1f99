import { fault } from "../errors.ts";
import { memberOf, type MemberShape, signatureOf } from "../graph/shape.ts";
import { quote } from "../names.ts";
import { type Packed, PACKED_UNDEFINED } from "../values/codec.ts";
import { addTask } from "./arrival.ts";
import { writeToActor } from "./actor-calls.ts";
import { resumeScope, resumeTask } from "./attempts.ts";
import { charge } from "./charges.ts";
import { complete, failChild, failWait } from "./closing.ts";
import type { Outcome } from "./entries.ts";
import { countItems, outcomeOfCall } from "./items.ts";
import { messageIdOf } from "./letters.ts";
import { actorOf, callerOf, certain, graphOf, renew, ROOT_SCOPE, scopeOf, waitOf } from "./lookups.ts";
import { addOutput } from "./outputs.ts";
import type { Caller, CallWait, CodeRef, RunState, Scope, Task, Unfinished } from "./state.ts";
import type { Transition } from "./transition.ts";
import { discard, isSameMessage, takeAllOf, takeUnfinished } from "./unfinished.ts";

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
  while (call.started < call.inputs.length && call.children.size < (call.concurrency ?? Infinity)) {
    const caller = { task: task.id, key, index: call.started++ };
    const value = call.inputs[caller.index] as Packed;
    // The child holds the input from here on, and a checkpoint need not.
    call.inputs[caller.index] = PACKED_UNDEFINED;
    if (!call.results.has(caller.index) && !startChild(step, task, caller, call, value)) return;
  }
  countItems(step.state, task, key, call);
  if (call.results.size + (call.failures?.size ?? 0) < call.inputs.length) return;
  if (call.onError === "collect") discard(step.state, takeAllOf(step.state, task, key));
  complete(step, task, { key, ...outcomeOfCall(task, call) });
}

/** Not as an input fails, since that may be in the middle of any other change to the state. */
export function continueCalls(step: Transition): void {
  for (let next = step.continuing.pop(); next; next = step.continuing.pop()) {
    const [task, call] = [step.state.tasks.get(next.task), waitOf(step.state, next)];
    if (task && call?.kind === "call") advanceCall(step, task, next.key, call);
  }
}

/** Gives false if starting it failed the call. */
function startChild(step: Transition, task: Task, caller: Caller, call: CallWait, value: Packed): boolean {
  const { state } = step;
  const { target } = call;
  const unfinished = takeUnfinished(state, caller);
  if (target.in === "actor") return callActor(step, task, caller, call, value, unfinished);
  const home = scopeOf(state, target.in === "root" ? ROOT_SCOPE : task.scope);
  const shape =
    target.in === "guest" ? target.shape : certain(memberOf(graphOf(state, home), target.id), "such target");

  const resumed = unfinished && isSameCall(unfinished, shape, home, value) ? unfinished : undefined;
  if (unfinished && !resumed) discard(state, [unfinished]);

  if (resumed && "scope" in resumed) {
    const { broken } = resumed.scope;
    call.children.set(caller.index, { scope: resumeScope(step, resumed).id });
    if (broken) failChild(step, caller, broken);
    return !broken || call.onError !== undefined;
  }
  if (shape.graph) {
    const code: CodeRef =
      target.in === "guest" ? { host: caller, path: [] } : { ...home.code, path: [...home.code.path, shape.id] };
    const scope = openScope(step, code, value, caller);
    if (call.resumable) scope.input = value;
    call.children.set(caller.index, { scope: scope.id });
    return true;
  }
  const guest = target.in === "guest" ? true : undefined;
  const place = call.places?.[caller.index];
  const child =
    resumed && "task" in resumed
      ? resumeTask(step, home, resumed.task)
      : addTask(step, home, {
          node: shape.id,
          message: { value },
          from: [task.node],
          caller,
          guest,
          ...(place && { place }),
        });
  call.children.set(caller.index, { task: child.id });
  if (child.phase !== "queued" || !waitsForItself(state, child)) return true;
  const problem = `${quote(task.node)} called ${quote(shape.id)}, which takes one message at a time and is itself waiting for that call.`;
  failWait(step, caller, fault("DEADLOCK", problem));
  return false;
}

/** The code may have changed between two attempts, and so may the message. */
function isSameCall(unfinished: Unfinished, { graph }: MemberShape, home: Scope, value: Packed): boolean {
  if ("task" in unfinished)
    return !graph && unfinished.task.scope === home.id && isSameMessage(unfinished.task.message?.value, value);
  if (!("scope" in unfinished) || !graph) return false;
  return unfinished.signature === signatureOf(graph) && isSameMessage(unfinished.scope.input, value);
}

/** A reply that came between two attempts is taken now, since the actor may have forgotten the message by the second. */
function callActor(
  step: Transition,
  task: Task,
  caller: Caller,
  call: CallWait,
  value: Packed,
  unfinished?: Unfinished,
) {
  const { state } = step;
  const isOwn = unfinished && "message" in unfinished && unfinished.message === messageIdOf(state, task, caller);
  const outcome = isOwn ? unfinished.outcome : undefined;
  if (outcome?.error) renew(task, `${caller.key}/${caller.index}`);
  // After a long time the actor may have forgotten it, and must then say so rather than handle it twice.
  const firstSentAt = isOwn && !outcome && state.retries ? task.sentAt : undefined;
  if (!outcome || outcome.error) return writeToActor(step, task, caller, call, value, firstSentAt);

  charge(step, task, outcome.charges);
  if (!state.tasks.has(task.id)) return false;
  noteResult(call, caller.index, producedBy(step, task, call, outcome));
  return true;
}

/** What a keyed actor's reply gives to its caller. The actor's outputs become those of the caller's graph. */
export function producedBy(step: Transition, task: Task, call: CallWait, outcome: Outcome): Packed[] {
  const { result, sends = [], outputs = [] } = outcome;
  const sender = call.target.in === "actor" && !task.outpost ? call.target.id : task.node;
  for (const value of outputs) addOutput(step, scopeOf(step.state, task.scope), sender, value);
  const returned = result ? [result] : [];
  if (task.outpost) return [sends, returned];
  return call.gives === "outputs" ? [...sends, ...returned] : returned;
}

function noteResult(call: CallWait, index: number, produced: Packed[]): void {
  call.children.delete(index);
  call.results.set(index, call.gives === "outputs" ? produced : (produced.at(-1) ?? PACKED_UNDEFINED));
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
  noteResult(call, caller.index, produced);
  advanceCall(step, task, caller.key, call);
}
