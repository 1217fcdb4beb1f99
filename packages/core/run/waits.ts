import { describeError, fault, interruptedError } from "../errors.ts";
import { ensure } from "../maps.ts";
import { quote } from "../names.ts";
import { dequeue, emptyQueue, sizeOf } from "../queue.ts";
import type { Packed } from "../values/codec.ts";
import { advanceCall } from "./calls.ts";
import { complete, withdrawWait } from "./closing.ts";
import { addDeadline } from "./deadlines.ts";
import type { CallTarget, WaitRequest } from "./entries.ts";
import { relayQuestion } from "./followers.ts";
import { logOf, nameIn, waitOf } from "./lookups.ts";
import { messageAfter } from "./shared-prefix.ts";
import type { RunState, Task, Wait, WaitRef } from "./state.ts";
import type { Transition } from "./transition.ts";

const targetName = (target: CallTarget): string => (target.in === "guest" ? target.shape.id : target.id);

const channelOf = (state: RunState, name: string) =>
  ensure(state.signals, name, () => ({ early: emptyQueue<Packed>(), receivers: [] }));

export function registerWait<W extends Wait>(step: Transition, task: Task, key: string, wait: W, ms?: number): W {
  logOf(task).waits.set(key, wait);
  if (ms === undefined) return wait;
  wait.until = step.at + Math.max(ms, 0);
  addDeadline(step.state, { at: wait.until, kind: "wait", task: task.id, key });
  return wait;
}

export function openWait(step: Transition, task: Task, key: string, request: WaitRequest, timeoutMs?: number): void {
  const { state } = step;
  if (task.interrupted) return complete(step, task, { key, error: describeError(interruptedError(task.node)) });
  const earlier = task.log?.withdrawn?.get(key);
  task.log?.withdrawn?.delete(key);
  const leftMs = earlier?.until === undefined ? timeoutMs : earlier.until - step.at;
  const register = <W extends Wait>(wait: W) => registerWait<W & Wait>(step, task, key, wait, leftMs);

  switch (request.kind) {
    case "sleep":
      return step.event("sleep.started", task, { until: register<Wait>({ ...request }).until });
    case "signal": {
      const { early, receivers } = channelOf(state, request.name);
      if (sizeOf(early) > 0) return complete(step, task, { key, value: dequeue(early) });
      receivers.push({ task: task.id, key });
      return step.event("signal.awaited", task, { name: request.name, until: register<Wait>({ ...request }).until });
    }
    case "question": {
      const id = earlier?.id ?? `q${++state.counts.questions}`;
      const { until } = register<Wait>({ ...request, id });
      state.questions.set(id, { task: task.id, key });
      scheduleReminder(step, { task: task.id, key });
      const { question, schema, problem } = request;
      step.event("question.asked", task, { questionId: id, data: question, reason: problem, until });
      return relayQuestion(step, { id, asked: { question, schema, problem, until } });
    }
    case "call": {
      const order = logOf(task).opened;
      const message = request.prefix && messageAfter(state, task, request.prefix);
      if (message && !(message instanceof Uint8Array)) return complete(step, task, { key, error: message });
      const inputs = message ? [message] : [...request.inputs];
      const results = new Map([...(task.log?.partial?.get(key) ?? [])].filter(([index]) => index < inputs.length));
      task.log?.partial?.delete(key);
      const keepsWork = !request.resumable && state.format && !state.shape.keyed;
      const kept = keepsWork ? ({ resumable: true, onlyByRetry: true } as const) : {};
      const call = register({ ...request, ...kept, inputs, order, started: 0, results, children: new Map() });
      step.event("call.started", task, { name: targetName(request.target) });
      if (task.unsent) return void step.unsettled.add(task.scope);
      return advanceCall(step, task, key, call);
    }
  }
}

function scheduleReminder(step: Transition, asker: WaitRef): void {
  const wait = waitOf(step.state, asker);
  if (wait?.kind !== "question" || wait.remindMs === undefined) return;
  wait.remindAt = step.at + wait.remindMs;
  addDeadline(step.state, { at: wait.remindAt, kind: "reminder", task: asker.task, key: asker.key });
}

export function remind(step: Transition, task: Task, key: string, wait: Wait): void {
  if (wait.kind !== "question") return;
  step.event("question.reminder", task, { questionId: wait.id, data: wait.question });
  scheduleReminder(step, { task: task.id, key });
}

/** A wait has reached its time, which ends a sleep or a backoff and fails any other. */
export function expireWait(step: Transition, task: Task, key: string, wait: Wait): void {
  if (wait.kind === "backoff") return complete(step, task, { key, failures: wait.failures, spare: wait.nested });
  if (wait.kind === "sleep") {
    step.event("sleep.ended", task);
    return complete(step, task, { key });
  }
  const awaited =
    wait.kind === "question"
      ? `an answer to question ${wait.id}`
      : wait.kind === "signal"
        ? `the signal ${quote(wait.name)}`
        : `its call to ${quote(targetName(wait.target))}`;
  const error = fault("TIMEOUT", `${quote(task.node)} timed out waiting for ${awaited}.`);
  step.event("wait.timeout", task, { error });
  complete(step, task, { key, error });
}

/** Gives false if the question is not open. */
export function answer(step: Transition, questionId: string, value: Packed): boolean {
  const asker = step.state.questions.get(questionId);
  const task = asker && step.state.tasks.get(asker.task);
  if (!task) return false;
  step.event("question.answered", task, { questionId, data: value });
  relayQuestion(step, { id: questionId, answer: value });
  complete(step, task, { key: asker.key, value });
  return true;
}

export function signal(step: Transition, name: string, value: Packed, key: string | undefined): void {
  const { state } = step;
  if (key !== undefined && state.signalKeys.has(key)) return;
  if (key !== undefined) state.signalKeys.add(key);

  const { early, receivers } = channelOf(state, name);
  const [receiver] = receivers;
  const task = receiver && state.tasks.get(receiver.task);
  step.event("signal.received", task, { name, data: value });
  if (task) complete(step, task, { key: receiver.key, value });
  else early.items.push(value);
}

/** Puts a signal that nobody used back at the front of the line. */
function giveBack(step: Transition, name: string, value: Packed): void {
  const { early, receivers } = channelOf(step.state, name);
  const [receiver] = receivers;
  const task = receiver && step.state.tasks.get(receiver.task);
  if (task) complete(step, task, { key: receiver.key, value });
  else early.items.splice(early.head, 0, value);
}

/**
 * Withdraws a wait that has lost a race. A signal may have reached it before its handler knew, and is given back. Any
 * other outcome stands, and is there if the handler awaits it again.
 */
export function withdrawLoser(step: Transition, task: Task, key: string): void {
  const log = logOf(task);
  const wait = log.waits.get(key);
  if (wait) {
    (log.withdrawn ??= new Map()).set(key, { until: wait.until, id: wait.kind === "question" ? wait.id : undefined });
    withdrawWait(step, task, key);
    return complete(step, task, { key, withdrawn: true });
  }

  const index = key.startsWith("receive:") ? log.completions.findLastIndex((each) => each.key === key) : -1;
  const { value } = log.completions[index] ?? {};
  if (!value) return;
  // Its place stays, since workers count completions. No call has this key, so replay passes over it.
  log.completions[index] = { key: "", spare: true };
  complete(step, task, { key, withdrawn: true });
  giveBack(step, nameIn(key), value);
}
