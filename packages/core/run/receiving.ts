import { fault } from "../errors.ts";
import { quote } from "../names.ts";
import { addTask } from "./arrival.ts";
import { isKeyedChart } from "./current-message.ts";
import type { ActorMessage } from "./entries.ts";
import { inboxOf, outcomeOf, reply } from "./inbox.ts";
import { ROOT_SCOPE, scopeOf } from "./lookups.ts";
import { keepMarks } from "./secret-marks.ts";
import type { Transition } from "./transition.ts";

/** How a keyed actor takes messages, each once. */

export const messagesIn = ({ more = [], ...first }: ActorMessage): ActorMessage[] => [first, ...more];

export function receiveMessage(step: Transition, message: ActorMessage, command: string): void {
  const { state } = step;
  const inbox = inboxOf(state);
  const {
    id,
    named,
    stepSeed,
    value,
    replyTo,
    followed,
    requester,
    terms,
    origin,
    sentAt = step.at,
    expiresAt,
    latest,
    place,
    via,
    firstSentAt = Infinity,
  } = message;
  if (!replyTo || via) step.effects.push({ type: "notice", id, command });
  if (via) {
    // An outbox sends in order, so one number tells a repeat, however long its link was down.
    if (via[1] <= (inbox.relayed?.get(via[0]) ?? 0)) return;
    (inbox.relayed ??= new Map()).set(...via);
  }

  if (inbox.pending.has(id)) return;
  const outcome = message.outcome ?? outcomeOf(state, id);
  if (outcome) return reply(step, message, outcome);
  if (firstSentAt <= inbox.forgottenUntil) {
    // If it was handled, that reply is ahead of this one and wins.
    const problem = `A call to ${quote(state.id)} was cut off for so long that the actor cannot tell whether it has had it.`;
    return reply(step, message, { error: fault("DELIVERY_UNCERTAIN", problem) });
  }

  inbox.pending.add(id);
  keepMarks(state, terms?.secretMarks);
  const delivery = {
    id,
    replyTo,
    sends: [],
    outputs: [],
    seq: state.seq + 1,
    ...(requester && { requester }),
    ...(terms && !isKeyedChart(state) && { terms }),
    ...(origin && { origin }),
    ...(message.fromDomain !== undefined && { fromDomain: message.fromDomain }),
    ...(named && { named }),
    ...(followed && { followed }),
    ...(stepSeed && { stepSeed }),
  };
  const task = addTask(step, scopeOf(state, ROOT_SCOPE), {
    node: state.shape.start,
    message: { value, ...(expiresAt !== undefined && { expiresAt }), ...(latest !== undefined && { latest }) },
    ...(place && { place }),
    from: [],
    sentAt,
    delivery,
  });
  if (inbox.interrupted?.includes(id)) task.interrupted = true;
  state.counts.spared++;
  step.event("message.received", task, { name: id, data: value });
}
