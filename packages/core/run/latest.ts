import { fault } from "../errors.ts";
import { emptyQueue } from "../queue.ts";
import { dropMessage } from "./closing.ts";
import { isProxy } from "./letters.ts";
import { actorOf } from "./lookups.ts";
import type { Scope, Task } from "./state.ts";
import type { Transition } from "./transition.ts";

/** How a message on an edge with `keep: "latest"` takes the place of the one before it. */

export const SUPERSEDED = fault("SUPERSEDED", "A newer message took its place.");

/** The same edge on two boards is two senders, and neither takes the other's place. */
const slotOf = ({ message, node, at, delivery }: Task) =>
  [message?.latest, delivery?.replyTo?.domain, node, at].join("\n");

/**
 * Call it once the task's receiver is known. Only the owner knows whether a worker has begun on a ready task, so that one
 * is just marked. A message for a keyed actor or another domain gives way there, or in the outbox.
 */
export function giveWay(step: Transition, scope: Scope, task: Task): void {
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

export function forgetLatest(scope: Scope, task: Task): void {
  if (scope.latest?.get(slotOf(task)) === task.id) scope.latest.delete(slotOf(task));
}
