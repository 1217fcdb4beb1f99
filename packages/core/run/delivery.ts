import { describeError, fault } from "../errors.ts";
import { describeJoin, type GraphShape, type JoinShape, keepsLatest, reachableFrom } from "../graph/shape.ts";
import { ensure } from "../maps.ts";
import { quote } from "../names.ts";
import { dequeue, emptyQueue, type Queue, sizeOf } from "../queue.ts";
import { PACKED_UNDEFINED } from "../values/codec.ts";
import { addTask } from "./arrival.ts";
import { returnTo } from "./calls.ts";
import { charge } from "./charges.ts";
import { closeScope, endRun, failScope } from "./closing.ts";
import { messageServedBy } from "./current-message.ts";
import type { Send, Writes } from "./entries.ts";
import { callerOf, certain, graphOf, scopeOf, waitOf } from "./lookups.ts";
import { addOutput } from "./outputs.ts";
import { sendInOrder } from "./sending-order.ts";
import { noteWrite } from "./shared-reads.ts";
import { applyWrite } from "./shared.ts";
import type { Message, RunState, Scope, Task } from "./state.ts";
import type { Transition } from "./transition.ts";

/** How committed writes move through a graph, on either schedule, until the graph is finished. */

const inLockstep = (state: RunState, scope: Scope) => graphOf(state, scope).schedule === "supersteps";

/** A task's place in its round, whatever finished first: the order of the messages, then of the calls they made. */
function orderOf(state: RunState, task: Task): number[] {
  const order: number[] = [];
  for (let link: Task | undefined = task; link;) {
    if (!link.caller) order.push(link.id);
    const caller = callerOf(state, link);
    const call = caller && waitOf(state, caller);
    if (caller && call?.kind === "call") order.push(caller.index, call.order);
    link = caller && state.tasks.get(caller.task);
  }
  return order.reverse();
}

function compareOrders(a: number[], b: number[]): number {
  const index = a.findIndex((part, at) => part !== b[at]);
  // A call's writes come before those that its caller makes afterwards.
  if (index < 0 || index >= b.length) return b.length - a.length;
  return (a[index] as number) - (b[index] as number);
}

export function commitWrites(step: Transition, task: Task, writes: Writes): void {
  const { state } = step;
  const scope = scopeOf(state, task.scope);
  charge(step, task, writes.charges);
  if (writes.charges && !state.tasks.has(task.id)) return;
  step.unsettled.add(scope.id);
  if (inLockstep(state, scope)) scope.held.push({ order: orderOf(state, task), node: task.node, writes });
  else release(step, scope, task.node, writes, () => orderOf(state, task));
}

function release(step: Transition, scope: Scope, member: string, writes: Writes, order: () => number[]): void {
  const { state } = step;
  const keeper = scopeOf(state, scope.sharesWith);
  if (writes.shared && keeper !== scope && inLockstep(state, keeper)) {
    keeper.held.push({ order: order(), node: member, writes: { shared: writes.shared } });
  } else {
    for (const write of writes.shared ?? []) {
      try {
        const value = applyWrite(keeper.shared.get(write.key), write);
        if (value === undefined) keeper.shared.delete(write.key);
        else keeper.shared.set(write.key, value);
        noteWrite(keeper, write);
      } catch (error) {
        return failScope(step, scope, { ...describeError(error), executor: member });
      }
    }
  }
  for (const send of writes.sends ?? []) deliver(step, scope, member, send);
}

function deliver(step: Transition, scope: Scope, sender: string, send: Send): void {
  const { value, to = [], joins = [], output, expiresAt } = send;
  const message: Message = expiresAt === undefined ? { value } : { value, expiresAt };
  const delivery = scope.caller ? undefined : messageServedBy(step.state, sender)?.delivery;
  if (output) addOutput(step, scope, sender, value);
  else if (delivery) delivery.sends.push(value);
  else if (to.length + joins.length === 0) {
    step.event("message.dropped", undefined, { executor: sender, data: value, reason: "No edge took it." });
    if (!scope.caller) step.state.lastDropped = { executor: sender, seq: step.state.seq };
  }

  for (const member of to) {
    const graph = graphOf(step.state, scope);
    const latest = keepsLatest(graph, sender, member) && {
      latest: [graph.name, sender, step.state.residentOn].join("\n"),
    };
    addTask(step, scope, { node: member, message: latest ? { ...message, ...latest } : message, from: [sender] });
  }
  for (const index of joins) {
    const { from } = joinOf(graphOf(step.state, scope), index);
    const queues = ensure(scope.joins, index, () => from.map(() => emptyQueue<Message>()));
    queues[from.indexOf(sender)]?.items.push(message);
    if (queues.every((queue) => sizeOf(queue) > 0)) fireJoin(step, scope, index, queues);
  }
}

const joinOf = (graph: GraphShape, index: number): JoinShape => certain(graph.joins[index], "such join");

const missingFrom = ({ from }: JoinShape, queues: Queue<Message>[]) =>
  from.filter((_, source) => sizeOf(queues[source] as Queue<Message>) === 0);

function fireJoin(step: Transition, scope: Scope, index: number, queues: Queue<Message>[]): void {
  const join = joinOf(graphOf(step.state, scope), index);
  const parts = queues.map((queue) => dequeue(queue));
  if (queues.every((queue) => sizeOf(queue) === 0)) scope.joins.delete(index);

  const message: Message = { value: parts.map((part) => part?.value ?? PACKED_UNDEFINED) };
  const expiresAt = Math.min(...parts.map((part) => part?.expiresAt ?? Infinity));
  if (expiresAt < Infinity) message.expiresAt = expiresAt;
  addTask(step, scope, { node: join.to, message, from: join.from.filter((_, source) => parts[source]) });
}

/** Fires a partial join whose missing sources nothing can reach any more. */
function firePartialJoin(step: Transition, scope: Scope, graph: GraphShape): boolean {
  const waiting = [...scope.joins].sort(([a], [b]) => a - b);
  const partial = waiting.filter(([index]) => joinOf(graph, index).partial);
  const due = partial.find(([index, queues]) => {
    const upstream = partial.filter(([other]) => other !== index).map(([other]) => joinOf(graph, other).to);
    const reachable = reachableFrom(graph, [...scope.busy.keys(), ...upstream]);
    return !missingFrom(joinOf(graph, index), queues).some((source) => reachable.has(source));
  });
  // Partial joins in a cycle wait for each other, until nothing else is left.
  const chosen = due ?? (scope.busy.size === 0 ? partial[0] : undefined);
  if (chosen) fireJoin(step, scope, ...chosen);
  return chosen !== undefined;
}

/** Ends the round, fires the joins that can wait no longer, and finishes the scope if nothing is left to do. */
export function settle(step: Transition, scope: Scope): void {
  const { state } = step;
  const graph = graphOf(state, scope);
  if (scope.unsent) sendInOrder(step, scope);
  if (!state.scopes.has(scope.id)) return;
  if (graph.schedule === "supersteps") {
    if (scope.tasks.size > 0) return;
    for (const { order, node: member, writes } of scope.held
      .splice(0)
      .sort((a, b) => compareOrders(a.order, b.order))) {
      release(step, scope, member, writes, () => order);
      if (!state.scopes.has(scope.id)) return;
    }
  }
  while (scope.joins.size > 0 && firePartialJoin(step, scope, graph));
  if (scope.busy.size > 0 || graph.keyed || (!scope.caller && state.outbox.size > 0)) return;

  for (const [index, queues] of scope.joins) {
    const join = joinOf(graph, index);
    const missing = missingFrom(join, queues).map(quote).join(" and ");
    const problem = `The ${describeJoin(join)} can no longer fire: nothing came from ${missing}. Declare it { partial: true } to go on with what came.`;
    return failScope(step, scope, { ...fault("JOIN_STUCK", problem), executor: join.to });
  }
  if (!scope.caller) return endRun(step, { status: "done" });
  closeScope(step, scope);
  returnTo(step, scope.caller, scope.outputs);
}
