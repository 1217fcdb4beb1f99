import { fault } from "../errors.ts";
import { quote } from "../names.ts";
import type { Packed } from "../values/codec.ts";
import type { ActorMessage, Outcome } from "./entries.ts";
import { updateFailedMessages } from "./failed-messages.ts";
import { addLetter } from "./letters.ts";
import { certain, ROOT_SCOPE } from "./lookups.ts";
import { marksOf } from "./secret-marks.ts";
import type { Inbox, RunState, SpilledOutcomes, Task } from "./state.ts";
import type { Transition } from "./transition.ts";

/** How a keyed actor replies to messages, and remembers those that it has handled. */

/**
 * An id that Troupe made is repeated only by a delivery that comes twice, moments later. It, and its outcome, is
 * forgotten only when it is both this far back and this old.
 */
const REMEMBERED_IDS = 10_000;
const REMEMBERED_OUTCOMES = 1000;
const REMEMBERED_MS = 15_000;
const REMEMBERED_FAILURES = 100;
/** An outcome up to this size takes no more room than its id does. */
const SMALL_OUTCOME_BYTES = 32;

export const inboxOf = (state: RunState): Inbox => certain(state.inbox, "inbox");

export function reply(step: Transition, { id, replyTo }: Pick<ActorMessage, "id" | "replyTo">, outcome: Outcome): void {
  if (!replyTo) return void step.effects.push({ type: "notice", id, outcome });
  const { caller, ...address } = replyTo;
  addLetter(step, { ...address, request: { type: "reply", id, from: step.state.id, caller, outcome } });
}

/** How the actor's handling of a message came out, if its state still tells. */
export function outcomeOf(state: RunState, id: string): Outcome | undefined {
  const { named, outcomes, handled } = inboxOf(state);
  const outcome = named?.get(id) ?? outcomes.get(id);
  if (outcome || !handled.has(id)) return outcome;
  const problem = `${quote(state.id)} has handled the message ${quote(id)}, too long ago to still have its result.`;
  return { error: fault("ALREADY_HANDLED", problem) };
}

/** Whether the message has been handled, and its outcome is in an object if it is anywhere. */
export const isSpilled = ({ inbox }: RunState, id: string): boolean =>
  inbox?.spilled !== undefined && inbox.handled.has(id) && !inbox.outcomes.has(id);

/** Not a number if a part of it is in an object of its own. */
const bytesIn = (value: Packed): number =>
  Array.isArray(value)
    ? value.reduce((sum: number, item) => sum + bytesIn(item), 0)
    : value instanceof Uint8Array
      ? value.length
      : NaN;

/** What moving the outcome out of the state saves. It is 0 for one that stays, as it is small or refers to other objects. */
export function spillableBytes({ result = [], sends = [], outputs = [], error }: Outcome): number {
  const bytes = bytesIn([result, sends, outputs]) + (error?.message.length ?? 0) + (error?.stack?.length ?? 0);
  return bytes > SMALL_OUTCOME_BYTES ? bytes : 0;
}

export function spillOutcomes(state: RunState, { ids, object }: SpilledOutcomes): void {
  const inbox = inboxOf(state);
  for (const id of ids) dropOutcome(inbox, id);
  (inbox.spilled ??= []).push({ ids, object });
}

function dropOutcome(inbox: Inbox, id: string): void {
  // A checkpoint of format 1 has outcomes that were never counted.
  if (inbox.bytes) inbox.bytes = Math.max(inbox.bytes - spillableBytes(inbox.outcomes.get(id) ?? {}), 0);
  inbox.outcomes.delete(id);
}

/** Called as a keyed actor's task ends, for any reason. */
export function finishMessage(step: Transition, task: Task, outcome: Outcome): void {
  const { state } = step;
  if (!state.inbox || task.caller || task.scope !== ROOT_SCOPE) return;
  // The limit on messages counts afresh for each one that the actor takes.
  state.counts.spared = state.counts.tasks;
  if ((outcome.error ?? task.interrupted) && state.format)
    state.inbox.failedTasks = [...(state.inbox.failedTasks ?? []), task.id].slice(-REMEMBERED_FAILURES);
  updateFailedMessages(state, task, outcome.error);
  if (!task.delivery) return;

  const { id, sends, outputs, spent } = task.delivery;
  const whole: Outcome = outcome.error
    ? { ...outcome }
    : { ...outcome, ...(sends.length > 0 && { sends }), ...(outputs.length > 0 && { outputs }) };
  Object.assign(whole, marksOf(task.delivery));
  if (spent && spent.size > 0) whole.charges = [...spent];
  const { inbox } = state;
  inbox.pending.delete(id);
  inbox.lastAt = step.at;
  reply(step, task.delivery, whole);
  if (task.delivery.named) return void (inbox.named ??= new Map()).set(id, whole);
  inbox.handled.set(id, step.at);
  inbox.outcomes.set(id, whole);
  inbox.bytes = (inbox.bytes ?? 0) + spillableBytes(whole);
  if (++inbox.finished % REMEMBERED_OUTCOMES === 0) forgetOld(inbox, step.at);
}

function forgetOld(inbox: Inbox, now: number): void {
  // A time far ahead comes from a clock that was wrong, and must not hold up the ids behind it.
  const isRecent = (at = 0) => Math.abs(now - at) <= REMEMBERED_MS;
  for (const id of inbox.outcomes.keys()) {
    if (inbox.outcomes.size <= REMEMBERED_OUTCOMES || isRecent(inbox.handled.get(id))) break;
    dropOutcome(inbox, id);
  }
  const { spilled = [] } = inbox;
  let later = spilled.reduce((count, { ids }) => count + ids.length, 0);
  const firstKept = spilled.findIndex(
    ({ ids }) => (later -= ids.length) < REMEMBERED_OUTCOMES || isRecent(inbox.handled.get(ids.at(-1) ?? "")),
  );
  spilled.splice(0, firstKept);
  for (const [id, at] of inbox.handled) {
    if (inbox.handled.size <= REMEMBERED_IDS || isRecent(at)) break;
    inbox.handled.delete(id);
    if (at < now) inbox.forgottenUntil = at;
  }
}
