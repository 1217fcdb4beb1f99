import { dequeue, sizeOf } from "../queue.ts";
import { advanceCall } from "./calls.ts";
import type { Scope } from "./state.ts";
import type { Transition } from "./transition.ts";

/**
 * A message on an edge to a keyed actor becomes a task that finds its key and calls the actor. Workers do these tasks
 * side by side, so each call is held back until those of the messages before it have been made.
 */
export function sendInOrder(step: Transition, scope: Scope): void {
  for (const [member, queue] of scope.unsent ?? []) {
    while (sizeOf(queue) > 0) {
      const task = step.state.tasks.get(queue.items[queue.head] as number);
      const [key, call] = [...(task?.log?.waits ?? [])][0] ?? [];
      if (task && call?.kind !== "call") break;
      dequeue(queue);
      if (!task || key === undefined || call?.kind !== "call") continue;
      task.unsent = undefined;
      advanceCall(step, task, key, call);
    }
    if (sizeOf(queue) === 0) scope.unsent?.delete(member);
  }
}
