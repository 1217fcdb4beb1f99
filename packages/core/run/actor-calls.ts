import { fault } from "../errors.ts";
import { ensure } from "../maps.ts";
import { digest, quote } from "../names.ts";
import { pack, type Packed } from "../values/codec.ts";
import { actorQueue, queueOf } from "./addresses.ts";
import { failWait } from "./closing.ts";
import { identityOf, requesterOf, settingsOf } from "./current-message.ts";
import type { Terms } from "./entries.ts";
import { addLetter, isProxy, messageIdOf } from "./letters.ts";
import { callerOf, certain, pathOf, waitOf } from "./lookups.ts";
import { isAtHome } from "./placement.ts";
import { marksOf } from "./secret-marks.ts";
import type { Caller, CallWait, Follower, RunState, Task } from "./state.ts";
import type { Transition } from "./transition.ts";
import { hashOf } from "./unfinished.ts";
import { budgetLeft } from "./usage.ts";

/** How a call to a keyed actor becomes a letter. */

/** The same for every attempt at one call with one message, whether or not the actor has failed on it before. */
function stepSeedOf(state: RunState, task: Task, { key, index }: Caller, value: Packed): string {
  const renewals = task.log?.renewals?.get(key) ?? 0;
  const call = [state.seeds.at(-1)?.seed, task.id, key, index, renewals, Array.isArray(value) ? "" : hashOf(value)];
  return digest(call.join("\n")).slice(0, 22);
}

const NO_PARAMS = Buffer.from(pack({}, "params"));

function termsFor(state: RunState, task: Task): Terms | undefined {
  const { params, options } = settingsOf(state);
  const budget = budgetLeft(state, task);
  const hasParams = !(params instanceof Uint8Array && NO_PARAMS.equals(params));
  if (!hasParams && !options && !budget && !state.secretMarks) return undefined;
  return { ...(hasParams && { params }), ...(options && { options }), ...(budget && { budget }), ...marksOf(state) };
}

/** When the first of the calls that wait for an outpost's reply times out. */
function wantedUntil(state: RunState, first: Caller): number {
  let until = Infinity;
  for (let caller: Caller | undefined = first; caller;) {
    until = Math.min(until, waitOf(state, caller)?.until ?? Infinity);
    const waiter = state.tasks.get(caller.task);
    caller = waiter && callerOf(state, waiter);
  }
  return until;
}

/** Sends one of a call's inputs to a keyed actor. Gives false if that failed the call. */
export function writeToActor(
  step: Transition,
  task: Task,
  caller: Caller,
  call: CallWait,
  value: Packed,
  firstSentAt?: number,
): boolean {
  const { state } = step;
  if (call.target.in !== "actor") return false;
  const actor = certain(call.target.runs[caller.index], "actor for a call");
  if (state.sparesActors) {
    const problem = `A fork may not change the keyed actor ${quote(actor)}, unless it is made with { actors: true }.`;
    failWait(step, caller, fault("FORK_FORBIDDEN", problem));
    return false;
  }

  const id = messageIdOf(state, task, caller);
  call.children.set(caller.index, { message: id, actor });
  if (state.format) (state.unanswered ??= new Map()).set(actor, { ...state.unanswered?.get(actor), message: id });
  const replyTo = { run: state.id, queue: queueOf(state), caller };
  const terms = termsFor(state, task);
  // A timeout cancels an ordinary executor, and so its outpost; a keyed actor keeps what it was sent.
  const until = task.outpost ? wantedUntil(state, caller) : Infinity;
  const expiresAt = Math.min(until, (isProxy(state, task) && task.message?.expiresAt) || Infinity);
  const sentAt = isProxy(state, task) ? task.sentAt : step.at;
  const latest = isProxy(state, task) ? task.message?.latest : undefined;
  const chosen = call.places?.[caller.index];
  const { place = chosen, followsCaller } = call.target;
  const address = { queue: actorQueue(call.target.id), ...(place && !isAtHome(state, place) && { place }) };
  if (followsCaller) {
    const follower = () => ({ actor, ...address, caller, executor: task.node, path: pathOf(state, task) });
    ensure((state.followers ??= new Map<string, Follower>()), id, follower);
    state.givenUp?.delete(id);
  }
  const requester = state.format ? requesterOf(state, task) : undefined;
  addLetter(step, {
    run: actor,
    ...address,
    request: {
      type: "message",
      actor,
      id,
      value,
      replyTo,
      origin: identityOf(state, task),
      sentAt,
      ...(firstSentAt !== undefined && { firstSentAt }),
      ...(followsCaller && { followed: true }),
      ...(requester && { requester }),
      ...(terms && { terms }),
      ...(call.resumable && { stepSeed: stepSeedOf(state, task, caller, value) }),
      ...(expiresAt < Infinity && { expiresAt }),
      ...(latest !== undefined && { latest }),
      ...(chosen && { place: chosen }),
    },
    ...(until < Infinity && { until }),
  });
  return true;
}
