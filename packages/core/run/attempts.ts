import { addDeadline } from "./deadlines.ts";
import type { Redo } from "./entries.ts";
import { logOf, renew } from "./lookups.ts";
import { keepCompletions } from "./shared-reads.ts";
import type { RunState, Scope, Task, Unfinished } from "./state.ts";
import { enterTask, setAlarm } from "./tasks.ts";
import type { Transition } from "./transition.ts";
import { discard, takeAllOf } from "./unfinished.ts";

/** How a task comes to its next attempt: by its own `retry`, or by that of a handler that called it. */

/** The next attempt keeps stored results and tries again what failed. It is free to take another path. */
function forgetFailures(state: RunState, task: Task, redo: Redo | undefined): void {
  const log = logOf(task);
  const [standing, again] = [new Set(redo?.standing), new Set(redo?.calls)];
  // A step inside a step has that one's key, and a slash, in front of its own.
  const isRedone = (key: string) => again.has(key) || again.has(/^.*?#\d+(?=\/)/.exec(key)?.[0] ?? "");
  keepCompletions(
    log,
    ({ key, error, failures, withdrawn }) =>
      !failures && !withdrawn && !isRedone(key) && (!error || !redo || standing.has(key)),
  );
  log.completions = log.completions.map((completion) => ({ ...completion, spare: true }));
  for (const key of again) {
    renew(task, key);
    discard(state, takeAllOf(state, task, key));
  }
  log.clock = log.clock.slice(0, redo?.clockReads);
  log.earlierWrites = log.marks.slice();
  // Format 1 marked the writes only of a handler with `retry`. Any other's are told by their count, as in a replay.
  if (log.marks.length >= log.written) log.written = 0;
  log.emitted = 0;
  log.withdrawn = undefined;
}

export function prepareRetry(step: Transition, task: Task, at: number, redo: Redo | undefined): void {
  forgetFailures(step.state, task, redo);
  task.attempt++;
  task.retryAt = at;
  step.setPhase(task, "backoff");
  addDeadline(step.state, { at, kind: "retry", task: task.id });
}

export function resumeTask(step: Transition, scope: Scope, task: Task): Task {
  if (task.log) {
    forgetFailures(step.state, task, task.suspended?.redo);
    task.log.withdrawn = task.suspended?.withdrawn;
  }
  // The number goes on, so that no report from before it was put aside is taken for this attempt's.
  task.priorAttempts = task.attempt++;
  task.suspended = task.retryAt = undefined;
  enterTask(step, scope, task);
  return task;
}

export function resumeScope(step: Transition, unfinished: Extract<Unfinished, { scope: Scope }>): Scope {
  const { scope, tasks, alarms } = unfinished;
  const { state } = step;
  state.scopes.set(scope.id, scope);
  Object.assign(scope, { tasks: new Set(), busy: new Map(), unsent: undefined });
  for (const actor of scope.actors.values())
    Object.assign(actor, { holder: undefined, mailbox: { items: [], head: 0 } });
  for (const [node, at] of alarms) setAlarm(state, scope, node, at);
  for (const task of tasks) resumeTask(step, scope, task);
  step.unsettled.add(scope.id);
  return scope;
}
