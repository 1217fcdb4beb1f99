import type { Place } from "../graph/place.ts";
import { emptyQueue } from "../queue.ts";
import { dropMessage } from "./closing.ts";
import { slotOf, SUPERSEDED } from "./latest.ts";
import { isProxy } from "./letters.ts";
import { actorOf, scopeOf } from "./lookups.ts";
import { givePlace, isActorsOwn, lacksPlace } from "./placement.ts";
import type { Scope, Task } from "./state.ts";
import { enterTask, joinActor, releaseActor } from "./tasks.ts";
import type { Transition } from "./transition.ts";

/** How a message becomes a task, finds its receiver, and takes the place of an older one. */

export type NewTask = Pick<
  Task,
  "node" | "message" | "from" | "caller" | "guest" | "delivery" | "sentAt" | "background" | "endedCall" | "place"
>;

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
  if (task.place) givePlace(state, task, task.place);
  enterTask(step, scope, task);
  if (task.message?.latest !== undefined && (task.delivery ?? !lacksPlace(state, task))) giveWay(step, scope, task);
  return task;
}

export function applyPlace(step: Transition, task: Task, place: Place): void {
  const { state } = step;
  if (isActorsOwn(state, task)) {
    givePlace(state, task, place);
    return void Object.assign(actorOf(state, task) ?? {}, { place });
  }
  releaseActor(step, task);
  givePlace(state, task, place);
  if (!joinActor(step, task)) step.setPhase(task, "queued");
  giveWay(step, scopeOf(state, task.scope), task);
}

/**
 * Call it once the task's receiver is known. Only the owner knows whether a worker has begun on a ready task, so that one
 * is just marked. A message for a keyed actor or another domain gives way there, or in the outbox.
 */
function giveWay(step: Transition, scope: Scope, task: Task): void {
  const { state } = step;
  if (task.message?.latest === undefined || isProxy(state, task)) return;
  const slot = slotOf(task);
  const earlier = state.tasks.get(scope.latest?.get(slot) ?? 0);
  (scope.latest ??= new Map()).set(slot, task.id);
  if (!earlier || earlier === task || earlier.log || earlier.outpost) return;
  if (earlier.phase !== "queued") return void (earlier.superseded = true);
  // A cancelled task would otherwise stay in the mailbox for as long as the actor is busy.
  const { items, head } = actorOf(state, earlier)?.mailbox ?? emptyQueue<number>();
  const index = items.lastIndexOf(earlier.id);
  if (index >= head) items.splice(index, 1);
  dropMessage(step, earlier, SUPERSEDED);
}
