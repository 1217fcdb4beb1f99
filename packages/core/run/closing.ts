import type { ErrorInfo } from "../errors.ts";
import { currentMessage } from "./current-message.ts";
import { removeDeadline } from "./deadlines.ts";
import { leaveInterrupts, relayQuestion } from "./followers.ts";
import { finishMessage } from "./inbox.ts";
import { atItem, countItems, noteFailure } from "./items.ts";
import { logOf, pathOf, ROOT_SCOPE, scopeOf, waitOf } from "./lookups.ts";
import { reportedBy } from "./shared.ts";
import type { Caller, Child, Completion, RunState, Scope, Task, WaitRef } from "./state.ts";
import { removeTask, setAlarm } from "./tasks.ts";
import type { Transition } from "./transition.ts";
import { keepUnfinished, scopeAside } from "./unfinished.ts";

/** How waits, tasks, scopes and runs end, and take with them whatever they called. */

/** Removes a wait from everywhere that it is listed, and gives the children that still work for it. */
function detach(step: Transition, task: Task, key: string, answered = false): Child[] {
  const { state } = step;
  const wait = task.log?.waits.get(key);
  if (!wait) return [];
  const isThis = (each: object) => (each as WaitRef).task === task.id && (each as WaitRef).key === key;
  removeDeadline(state, wait.until, (each) => each.kind === "wait" && isThis(each));

  if (wait.kind === "question") {
    removeDeadline(state, wait.remindAt, (each) => each.kind === "reminder" && isThis(each));
    state.questions.delete(wait.id);
    if (!answered) {
      step.event("question.withdrawn", task, { questionId: wait.id });
      relayQuestion(step, { id: wait.id });
    }
  } else if (wait.kind === "signal") {
    const receivers = state.signals.get(wait.name)?.receivers ?? [];
    // Signals and timeouts take receivers from the front, and a cancelled batch takes them from the back.
    const index = receivers[0] && isThis(receivers[0]) ? 0 : receivers.findLastIndex(isThis);
    if (index >= 0) receivers.splice(index, 1);
  } else if (wait.kind === "call" && !answered && wait.results.size > 0) {
    (logOf(task).partial ??= new Map()).set(key, wait.results);
  }
  for (const child of wait.kind === "call" && state.format ? wait.children.values() : []) {
    if (!("actor" in child)) continue;
    (state.abandoned ??= new Set()).add(child.message);
    if (state.followers?.has(child.message)) (state.givenUp ??= new Set()).add(child.message);
  }
  if (wait.kind === "call" && wait.resumable && !answered) keepUnfinished(state, task, key, wait);
  task.log?.waits.delete(key);
  return wait.kind === "call" ? [...wait.children.values()] : [];
}

const detachAll = (step: Transition, task: Task): Child[] =>
  [...(task.log?.waits.keys() ?? [])].flatMap((key) => detach(step, task, key));

/** A loop rather than recursion, since calls may nest deeper than the stack. A keyed actor keeps what it was sent. */
function cancel(step: Transition, children: Child[]): void {
  const { state } = step;
  for (let child = children.pop(); child; child = children.pop()) {
    if ("scope" in child) {
      const scope = state.scopes.get(child.scope);
      if (!scope) continue;
      for (const member of scope.actors.keys()) setAlarm(state, scope, member, undefined);
      const isKept = scope.input ?? (state.format && scope === state.failedWork?.root.scope);
      for (const task of scope.tasks) {
        // A call that may be made again must find its children still there, to put them aside.
        if (!isKept || !state.tasks.get(task)?.caller) children.push({ task });
      }
      state.scopes.delete(scope.id);
    } else if ("task" in child) {
      const task = state.tasks.get(child.task);
      if (!task) continue;
      for (const grandchild of detachAll(step, task)) children.push(grandchild);
      removeTask(step, task);
      step.effects.push({ type: "abort", task: task.id });
    }
  }
}

/** Records how a step or wait came out, and lets the handler go on. */
export function complete(step: Transition, task: Task, completion: Completion): void {
  cancel(step, detach(step, task, completion.key, !completion.error));
  const index = logOf(task).completions.push(completion) - 1;
  step.effects.push({ type: "complete", task: task.id, index, completion });
  step.setPhase(task, "ready");
}

export function withdrawWaits(step: Transition, task: Task): void {
  if (task.log) cancel(step, detachAll(step, task));
}

export function withdrawWait(step: Transition, task: Task, key: string): void {
  cancel(step, detach(step, task, key));
}

export function cancelTask(step: Transition, task: Task): void {
  cancel(step, [{ task: task.id }]);
}

export function closeScope(step: Transition, scope: Scope): void {
  cancel(step, [{ scope: scope.id }]);
}

/** Must come before the run's work is cancelled. */
function keepForRetry(step: Transition, failed: Task | undefined): void {
  const { state } = step;
  state.failedWork = {
    root: scopeAside(state, scopeOf(state, ROOT_SCOPE), failed),
    signals: [...state.signals].map(([name, { early }]) => [name, early]),
    interrupted: Array.from(state.followers?.values() ?? [], ({ caller }) => caller),
    at: step.at,
  };
}

export function endRun(step: Transition, ending: NonNullable<RunState["ending"]>): void {
  const { state } = step;
  if (state.shape.reports) state.reported = reportedBy(state);
  state.reservations = undefined;
  cancel(step, [{ scope: ROOT_SCOPE }]);
  for (const [name, { early }] of state.signals) {
    for (const data of early.items.slice(early.head)) {
      step.event("message.dropped", undefined, { name, data, reason: "The run ended before it received this signal." });
    }
  }
  state.signals.clear();
  leaveInterrupts(step);
  state.outbox.clear();
  state.unanswered = state.abandoned = undefined;
  if (!state.failedWork) state.unfinished = undefined;
  state.setAside = undefined;
  delete state.requests;
  state.ending = ending;
  state.paused = false;
  state.owner = undefined;
  step.event(`run.${ending.status}`, undefined, { error: ending.error });
}

export function failWait(step: Transition, { task, key }: WaitRef, error: ErrorInfo): void {
  const waiter = step.state.tasks.get(task);
  if (waiter) complete(step, waiter, { key, error });
}

/** One input of a call has failed. That fails the call, unless its `onError` lets the other inputs go on. */
export function failChild(step: Transition, caller: Caller, error: ErrorInfo): void {
  const { state } = step;
  const { key, index } = caller;
  const [task, call] = [state.tasks.get(caller.task), waitOf(state, caller)];
  if (!task || call?.kind !== "call" || call.gives !== "each") return failWait(step, caller, error);
  noteFailure(call, index, error);
  countItems(state, task, key, call);
  if (!call.onError) return failWait(step, caller, state.format ? atItem(error, task, index) : error);

  step.event("item.failed", task, { path: `${pathOf(state, task)}[${index}]`, error });
  const child = call.children.get(index);
  call.children.delete(index);
  if (child && call.resumable) keepUnfinished(state, task, key, { ...call, children: new Map([[index, child]]) });
  if (child) cancel(step, [child]);
  step.continuing.push(caller);
}

/** Fails the call that runs this child workflow, or else the run; but of a keyed actor, only its message. */
export function failScope(step: Transition, scope: Scope, error: ErrorInfo, byTask?: Task): void {
  if (scope.input && !byTask) scope.broken = error;
  if (scope.caller) return failChild(step, scope.caller, error);
  if (step.state.shape.keyed) return abandonCurrentMessage(step, error);
  // Some of a handler's writes have then been applied, and a retry could neither repeat nor skip them.
  if (error.code !== "SHARED_TYPE" || byTask) keepForRetry(step, byTask);
  endRun(step, { status: "failed", error });
}

/** Fails one of a keyed actor's messages from outside its handler. The actor goes on with the next. */
export function abandonMessage(step: Transition, task: Task | undefined, error: ErrorInfo): void {
  if (!task) return;
  step.event("executor.failed", task, { error });
  cancelTask(step, task);
  finishMessage(step, task, { error });
}

export function dropMessage(step: Transition, task: Task, error: ErrorInfo): void {
  step.event("message.dropped", task, { data: task.message?.value, reason: error.message });
  cancelTask(step, task);
  finishMessage(step, task, { error, dropped: true });
}

export const abandonCurrentMessage = (step: Transition, error: ErrorInfo): void =>
  abandonMessage(step, currentMessage(step.state), error);
