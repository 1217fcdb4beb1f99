import { describeError, interruptedError } from "../errors.ts";
import { complete } from "./closing.ts";
import { currentMessage } from "./current-message.ts";
import { removeDeadline } from "./deadlines.ts";
import { outcomeOf } from "./inbox.ts";

import type { RunState, Task } from "./state.ts";
import type { Transition } from "./transition.ts";
import { expireWait } from "./waits.ts";

/**
 * An interrupt asks a keyed actor's handler to stop, where a cancel drops it. Its waits and further steps fail with
 * `INTERRUPTED`, and it can catch that and still commit its state.
 */

const REMEMBERED_EARLY = 1000;

function taskOf(state: RunState, message: string): Task | undefined {
  if (!state.inbox?.pending.has(message)) return undefined;
  for (const task of state.tasks.values()) if (task.delivery?.id === message) return task;
  return undefined;
}

/** Without `message`, it is the one that the actor is working on. Gives false if there is nothing to interrupt. */
export function interrupt(step: Transition, message: string | undefined): boolean {
  const { state } = step;
  const task = message === undefined ? currentMessage(state) : taskOf(state, message);
  if (!task) {
    // A queue keeps no order, so the message may be yet to come.
    if (state.inbox && message !== undefined && !outcomeOf(state, message))
      state.inbox.interrupted = [...(state.inbox.interrupted ?? []), message].slice(-REMEMBERED_EARLY);
    return false;
  }
  if (task.interrupted) return true;
  task.interrupted = true;
  step.event("message.interrupted", task, { name: task.delivery?.id });
  step.effects.push({ type: "interrupt", task: task.id });

  for (const [key, wait] of [...(task.log?.waits ?? [])]) {
    // A step between two attempts fails in its turn, where one inside another step is also accounted for.
    if (wait.kind === "backoff") expireWait(step, task, key, wait);
    else complete(step, task, { key, error: describeError(interruptedError(task.node)) });
  }
  if (task.retryAt !== undefined) {
    removeDeadline(state, task.retryAt, (each) => each.kind === "retry" && each.task === task.id);
    task.retryAt = undefined;
    step.setPhase(task, "ready");
  }
  return true;
}
