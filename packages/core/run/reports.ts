import { prepareRetry } from "./attempts.ts";
import { returnTo } from "./calls.ts";
import { charge } from "./charges.ts";
import { endCall, syncCalls } from "./charts.ts";
import { complete, failChild, failScope, withdrawWaits } from "./closing.ts";
import { learnMarks } from "./current-message.ts";
import { commitWrites } from "./delivery.ts";
import type { Action, Completed, Failed, Progress } from "./entries.ts";
import { finishMessage } from "./inbox.ts";
import { actorOf, addressOf, isResumable, logOf, nameIn, ROOT_SCOPE, scopeOf } from "./lookups.ts";
import { rememberRequest } from "./requests.ts";
import { releaseAllOf, reservationId, reserve, settleReservation } from "./reservations.ts";
import { keepCharges } from "./retry.ts";
import { readShared } from "./shared-reads.ts";
import type { Task } from "./state.ts";
import { addTags } from "./tagging.ts";
import { removeTask, setAlarm } from "./tasks.ts";
import type { Transition } from "./transition.ts";
import { toAmounts, toUsage } from "./usage.ts";
import { openWait, registerWait, withdrawLoser } from "./waits.ts";

/** What a worker's reports do to a task. Any of them can fail the task's scope, and so remove the task on the way. */

const exists = (step: Transition, task: Task) => step.state.tasks.has(task.id);

function recordStep(step: Transition, task: Task, action: Extract<Action, { type: "step" }>, node?: string): void {
  const { key, nested } = action;
  const name = nameIn(key);
  const usage = action.charges && toUsage(action.charges);
  step.state.crashes = 0;
  if (action.request) rememberRequest(step.state, task, key, action.request);
  if ("value" in action) {
    if (action.secretMarks) learnMarks(step.state, action.secretMarks);
    step.event("step.completed", task, { step: name, node, usage, data: action.value });
    complete(step, task, { key, value: action.value, spare: nested });
  } else if (action.retryInMs !== undefined) {
    step.event("step.retrying", task, {
      step: name,
      node,
      usage,
      error: action.error,
      until: step.at + action.retryInMs,
    });
    registerWait(
      step,
      task,
      key,
      { kind: "backoff", failures: action.attempt, nested },
      task.interrupted ? 0 : action.retryInMs,
    );
  } else {
    step.event("step.failed", task, { step: name, node, usage, error: action.error });
    // A nested step's failure belongs to one attempt of the step around it, and the next must be free to try again.
    if (!nested) complete(step, task, { key, error: action.error });
  }
  charge(step, task, action.charges);
  if (step.state.reservations) settleReservation(step, task, key, action.charges);
}

function record(step: Transition, task: Task, action: Action, node?: string): void {
  const { state } = step;
  const log = logOf(task);
  switch (action.type) {
    case "step":
      return recordStep(step, task, action, node);
    case "wait":
      log.opened++;
      return openWait(step, task, action.key, action.request, action.timeoutMs);
    case "reserve": {
      const spent = action.spent && toAmounts(action.spent);
      const fields = { likely: toAmounts(action.likely), spent, grant: { key: action.key } };
      return reserve(step, task, reservationId(task.id, action.step), fields);
    }
    case "withdraw":
      return withdrawLoser(step, task, action.key);
    case "writes":
      commitWrites(step, task, action.writes);
      if (state.failedWork) return keepCharges(task, action.writes);
      log.written = action.count;
      for (const mark of action.marks ?? []) log.marks.push(mark);
      return;
    case "read":
      return complete(step, task, { key: action.key, ...readShared(state, task, action.name) });
    case "emit":
      // Another attempt tells its events anew.
      if (action.numbered && log.emitted++ === 0) delete log.kept;
      if (action.kept) (log.kept ??= []).push(action.data);
      return step.event("custom", task, { name: action.name, data: action.data });
    case "tag":
      return addTags(step, task, action.tags);
    case "clock":
      log.clock.push(action.time);
  }
}

export function recordAll(
  step: Transition,
  task: Task,
  { actions = [], node }: { actions?: Action[]; node?: string },
): boolean {
  for (const action of actions) {
    if (exists(step, task)) record(step, task, action, node ?? task.log?.node);
    else if (action.type === "step" && step.state.format) {
      charge(step, task, action.charges);
      // It ended together with the step that spent the budget, and a retry must not pay for it again.
      if (step.state.failedWork && "value" in action)
        logOf(task).completions.push({ key: action.key, value: action.value });
    }
  }
  return exists(step, task);
}

export function applyProgress(step: Transition, task: Task, report: Progress & { lease: number; node?: string }): void {
  const log = logOf(task);
  log.reports = report.lease === log.lease ? log.reports + 1 : 1;
  log.lease = report.lease;
  log.started = task.attempt;
  log.node = report.node ?? log.node;
  if (!recordAll(step, task, report)) return;
  step.setPhase(task, report.blockedAt === log.completions.length && log.waits.size > 0 ? "blocked" : "ready");
}

export function applyCompleted(step: Transition, task: Task, report: Completed & { node: string }): void {
  const { state } = step;
  const { writes, result, patches, alarm, chart } = report;
  if (!recordAll(step, task, report)) return;
  withdrawWaits(step, task);
  if (task.background) return endCall(step, task, task.background, { result });
  for (const transition of chart?.transitions ?? []) step.event("machine.transition", task, transition);
  const usage = writes?.charges && toUsage(writes.charges);
  step.event("executor.completed", task, { node: report.node, usage, data: result ?? writes?.sends?.at(-1)?.value });

  const actor = actorOf(state, task);
  if (actor && patches) {
    actor.patches.push(patches);
    actor.version++;
  }
  if (actor && alarm !== undefined && !task.guest) {
    // One that rang during this turn, and waits behind it, is replaced too.
    const rung = actor.rung === task.id ? undefined : state.tasks.get(actor.rung ?? 0);
    if (rung) removeTask(step, rung);
    setAlarm(state, scopeOf(state, task.scope), addressOf(task).name, alarm ?? undefined);
  }

  if (writes) commitWrites(step, task, writes);
  if (writes && state.failedWork) {
    // Its charges have failed the run. A retry runs the handler again, from the state that it had.
    keepCharges(task, writes);
    if (actor && patches) Object.assign(actor, { patches: actor.patches.slice(0, -1), version: actor.version - 1 });
  }
  if (!exists(step, task)) return;
  if (actor && (chart ?? actor.calls)) syncCalls(step, task, actor, chart?.calls ?? []);
  removeTask(step, task);
  if (task.caller) returnTo(step, task.caller, result ? [result] : []);
  else finishMessage(step, task, result ? { result } : {});
}

export function applyFailed(step: Transition, task: Task, report: Failed & { node: string }): void {
  const { caught, node } = report;
  const retryInMs = task.interrupted ? undefined : report.retryInMs;
  const error = { executor: task.node, ...report.error };
  if (!recordAll(step, task, report)) return;
  withdrawWaits(step, task);
  if (task.background) return endCall(step, task, task.background, { error });

  if (retryInMs !== undefined) {
    if (step.state.reservations) releaseAllOf(step, task);
    step.event("executor.retrying", task, { node, error, until: step.at + retryInMs });
    return prepareRetry(step, task, step.at + retryInMs, report.redo);
  }
  step.event("executor.failed", task, { node, error });
  if (caught) commitWrites(step, task, { sends: [caught] });
  // The failing call then puts it aside, and removes it with the rest of its children.
  const isKept = !caught && isResumable(step.state, task);
  const failsRun = !caught && !task.caller && task.scope === ROOT_SCOPE && !step.state.shape.keyed;
  if (isKept || failsRun) task.suspended = { redo: report.redo };
  if (!isKept) removeTask(step, task);

  if (task.caller) failChild(step, task.caller, error);
  else if (step.state.shape.keyed && task.scope === ROOT_SCOPE) finishMessage(step, task, { error });
  else if (!caught) failScope(step, scopeOf(step.state, task.scope), error, task);
}
