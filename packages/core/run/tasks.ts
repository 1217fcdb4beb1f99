import { ensure } from "../maps.ts";
import { dequeue, emptyQueue, type Queue } from "../queue.ts";
import { addDeadline, removeDeadline } from "./deadlines.ts";
import { actorOf, addressOf, newActor, scopeOf, shapeOfTask } from "./lookups.ts";
import { releaseAllOf } from "./reservations.ts";
import type { RunState, Scope, Task } from "./state.ts";
import type { Transition } from "./transition.ts";
import { discard, takeAllOf } from "./unfinished.ts";

export type NewTask = Pick<
  Task,
  "node" | "message" | "from" | "caller" | "guest" | "delivery" | "sentAt" | "background" | "endedCall"
>;

function countBusy(scope: Scope, member: string, change: 1 | -1): void {
  const count = (scope.busy.get(member) ?? 0) + change;
  if (count > 0) scope.busy.set(member, count);
  else scope.busy.delete(member);
}

/** Delivers a message. It is ready at once, unless its actor is busy with another. */
export function addTask(step: Transition, scope: Scope, fields: NewTask): Task {
  const { state } = step;
  const id = ++state.counts.tasks;
  const task: Task = {
    id,
    scope: scope.id,
    attempt: 1,
    phase: "queued",
    changedAt: state.entries,
    sentAt: step.at,
    ...fields,
  };
  enterTask(step, scope, task);
  return task;
}

export function enterTask(step: Transition, scope: Scope, task: Task): void {
  const { state } = step;
  const { id } = task;
  state.tasks.set(id, task);
  scope.tasks.add(id);
  countBusy(scope, task.node, 1);

  const { stateful, keyed } = shapeOfTask(state, task);
  if (keyed && state.format) {
    task.unsent = true;
    ensure((scope.unsent ??= new Map<string, Queue<number>>()), task.node, emptyQueue<number>).items.push(id);
  }
  if (stateful) {
    const address = addressOf(task);
    const actor = ensure(scopeOf(state, address.scope).actors, address.name, newActor);
    if (actor.holder !== undefined) {
      actor.mailbox.items.push(id);
      if (task.message) step.effects.push({ type: "mail", task: actor.holder });
      return;
    }
    actor.holder = id;
  }
  step.setPhase(task, "ready");
}

/** Forgets a task whose waits are closed, and gives its actor the next message. */
export function removeTask(step: Transition, task: Task): void {
  const { state } = step;
  step.setPhase(task, "queued");
  removeDeadline(state, task.retryAt, (each) => each.kind === "retry" && each.task === task.id);
  if (state.reservations && task.log) releaseAllOf(step, task);
  state.tasks.delete(task.id);
  if (state.unfinished && !task.suspended) discard(state, takeAllOf(state, task));

  const scope = state.scopes.get(task.scope);
  if (scope) {
    scope.tasks.delete(task.id);
    countBusy(scope, task.node, -1);
    step.unsettled.add(scope.id);
  }
  releaseActor(step, task);
}

/** Gives the task's actor its next message. */
export function releaseActor(step: Transition, task: Task): void {
  const { state } = step;
  const actor = actorOf(state, task);
  if (actor?.holder !== task.id) return;
  // Cancelled tasks stay in the mailbox until their turn.
  do actor.holder = dequeue(actor.mailbox);
  while (actor.holder !== undefined && !state.tasks.has(actor.holder));
  const next = actor.holder === undefined ? undefined : state.tasks.get(actor.holder);
  if (next) step.setPhase(next, "ready");
}

export function setAlarm(state: RunState, scope: Scope, member: string, at: number | undefined): void {
  const actor = scope.actors.get(member);
  if (!actor) return;
  if (actor.alarm !== undefined) {
    removeDeadline(
      state,
      actor.alarm,
      (each) => each.kind === "alarm" && each.scope === scope.id && each.node === member,
    );
    countBusy(scope, member, -1);
  }
  actor.alarm = at;
  if (at === undefined) return;
  addDeadline(state, { at, kind: "alarm", scope: scope.id, node: member });
  countBusy(scope, member, 1);
}
