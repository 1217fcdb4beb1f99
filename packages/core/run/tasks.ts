import { ensure } from "../maps.ts";
import { dequeue, emptyQueue, type Queue } from "../queue.ts";
import { addDeadline, removeDeadline } from "./deadlines.ts";
import { forgetLatest } from "./latest.ts";
import { actorOf, addressOf, newActor, scopeOf, shapeOfTask } from "./lookups.ts";
import { releaseAllOf } from "./reservations.ts";
import type { RunState, Scope, Task } from "./state.ts";
import type { Transition } from "./transition.ts";
import { discard, takeAllOf } from "./unfinished.ts";

function countBusy(scope: Scope, member: string, change: 1 | -1): void {
  const count = (scope.busy.get(member) ?? 0) + change;
  if (count > 0) scope.busy.set(member, count);
  else scope.busy.delete(member);
}

export function enterTask(step: Transition, scope: Scope, task: Task): void {
  const { state } = step;
  const { id } = task;
  state.tasks.set(id, task);
  scope.tasks.add(id);
  countBusy(scope, task.node, 1);

  if (shapeOfTask(state, task).keyed && state.format) {
    task.unsent = true;
    ensure((scope.unsent ??= new Map<string, Queue<number>>()), task.node, emptyQueue<number>).items.push(id);
  }
  if (joinActor(step, task)) step.setPhase(task, "ready");
}

/**
 * Gives false if the task must wait for its actor's earlier messages. Those on an edge that have yet to be placed wait
 * for each other in the same way, so that they reach each place in order.
 */
export function joinActor(step: Transition, task: Task): boolean {
  const { state } = step;
  const { stateful, placedByMessage } = shapeOfTask(state, task);
  if (!stateful && !(placedByMessage && !task.caller && !task.place)) return true;
  const address = addressOf(task);
  const actor = ensure(scopeOf(state, address.scope).actors, address.name, newActor);
  if (task.place) Object.assign(actor, { place: task.place, member: task.node });
  if (actor.holder === undefined) return Boolean((actor.holder = task.id));
  actor.mailbox.items.push(task.id);
  if (task.message) step.effects.push({ type: "mail", task: actor.holder });
  return false;
}

/** Forgets a task whose waits are closed, and gives its actor the next message. */
export function removeTask(step: Transition, task: Task): void {
  const { state } = step;
  step.setPhase(task, "queued");
  removeDeadline(state, task.retryAt, (each) => each.kind === "retry" && each.task === task.id);
  if (state.reservations && task.log) releaseAllOf(step, task);
  state.tasks.delete(task.id);
  if (task.refusedBy) state.relistedAt = state.entries;
  if (state.unfinished && !task.suspended) discard(state, takeAllOf(state, task));

  const scope = state.scopes.get(task.scope);
  if (scope) {
    scope.tasks.delete(task.id);
    if (scope.latest) forgetLatest(scope, task);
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

export function setAlarm(state: RunState, scope: Scope, name: string, at: number | undefined): void {
  const actor = scope.actors.get(name);
  if (!actor) return;
  const { member = name } = actor;
  if (actor.alarm !== undefined) {
    removeDeadline(
      state,
      actor.alarm,
      (each) => each.kind === "alarm" && each.scope === scope.id && each.node === name,
    );
    countBusy(scope, member, -1);
  }
  actor.alarm = at;
  if (at === undefined) return;
  addDeadline(state, { at, kind: "alarm", scope: scope.id, node: name });
  countBusy(scope, member, 1);
}
