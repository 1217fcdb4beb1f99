import { type Budget } from "../graph/context.ts";
import { markOf } from "../turn/writes.ts";
import { resumeScope } from "./attempts.ts";
import { rememberCommand } from "./commands.ts";
import type { Command, Entry, Writes } from "./entries.ts";
import { logOf, renew } from "./lookups.ts";
import type { RunState, Task } from "./state.ts";
import type { Transition } from "./transition.ts";
import { everyUnfinished, keepLateReply, tasksIn } from "./unfinished.ts";

/**
 * A run that fails puts its whole graph aside, as a failed call does with its children. A retry takes that up again, so
 * finished steps stand and the others keep their keys.
 */

/** Whether the command is a retry of the very failure that the run has now. */
export const retriesNow = ({ failedWork, seq }: RunState, command: Command): boolean =>
  command.type === "retry" && command.seq === seq && failedWork !== undefined;

/** Whether the command is a keyed actor's reply that a retry would otherwise have to do without. */
export function isReplyForRetry({ failedWork, unfinished }: RunState, command: Command): boolean {
  if (command.type !== "reply" || !failedWork) return false;
  const { task, key, index } = command.caller;
  const kept = unfinished?.get(task)?.get(key)?.get(index);
  return kept !== undefined && "message" in kept && kept.message === command.id && !kept.outcome;
}

/** The run failed on these writes' charges. The handler will make them all again, and only the charges have counted. */
export function keepCharges(task: Task, { charges = [] }: Writes): void {
  for (const charge of charges) logOf(task).marks.push(markOf({ charge }));
}

/** The time for which the run lay failed does not count against its timeouts. A sleep that is over stays over. */
function extendTimeouts(tasks: Task[], byMs: number): void {
  for (const { suspended } of tasks) {
    for (const [key, wait] of suspended?.withdrawn ?? [])
      if (wait.until !== undefined && !key.startsWith("sleep:")) wait.until += byMs;
  }
}

export function reopen(step: Transition, budget: Budget | undefined): void {
  const { state } = step;
  const { failedWork } = state;
  if (!failedWork) return;
  const { root, signals, interrupted, at } = failedWork;
  const tasks = [root, ...everyUnfinished(state)].flatMap(tasksIn);
  extendTimeouts(tasks, Math.max(step.at - at, 0));
  // These actors were told to stop, so their messages are sent afresh.
  const byId = new Map(tasks.map((task) => [task.id, task]));
  for (const { task, key, index } of interrupted) {
    const caller = byId.get(task);
    if (caller) renew(caller, `${key}/${index}`);
  }

  state.ending = state.failedWork = state.lastLetters = state.reported = undefined;
  state.signals = new Map(signals.map(([name, early]) => [name, { early, receivers: [] }]));
  state.crashes = 0;
  state.retries = (state.retries ?? 0) + 1;
  if (budget) {
    state.budget = { ...state.budget, ...budget };
    state.raisedBudget = { ...state.raisedBudget, ...budget };
  }
  // As parking does, this retires the ticket under which the run failed.
  state.parkedAt = state.relistedAt = state.entries;
  resumeScope(step, root);
}

/** The few entries that still mean something to a run that has failed. */
export function applyToFailed(step: Transition, entry: Entry): void {
  const { state } = step;
  if (!("command" in entry)) return;
  if (entry.type === "reply") return keepLateReply(state, entry.caller, entry.id, entry.outcome);
  if (entry.type !== "retry" || !retriesNow(state, entry)) return;
  step.event("run.retried");
  reopen(step, entry.budget);
  rememberCommand(state, entry.command, true, true);
}
