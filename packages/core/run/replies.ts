import { closeAccount } from "./actor-budgets.ts";
import { producedBy, returnTo } from "./calls.ts";
import { charge, chargeLate } from "./charges.ts";
import { dropMessage, failChild } from "./closing.ts";
import { learnMarks } from "./current-message.ts";
import type { Request } from "./entries.ts";
import { dropFollower } from "./followers.ts";
import { isProxy, messageIdOf } from "./letters.ts";
import { renew, waitOf } from "./lookups.ts";
import type { Transition } from "./transition.ts";
import { keepLateReply } from "./unfinished.ts";

/** What a keyed actor's reply does in the run that called it. */

export function receiveReply(step: Transition, reply: Extract<Request, { type: "reply" }>): void {
  const { state } = step;
  const { id, from = "", caller } = reply;
  const outcome = { ...reply.outcome, charges: closeAccount(step, caller, id, reply.outcome.charges) };
  if (state.unanswered?.get(from)?.message === id) state.unanswered.delete(from);
  if (state.abandoned?.delete(id)) {
    const { charges } = outcome;
    outcome.charges = undefined;
    if (charges) chargeLate(step, caller.task, charges);
  }
  dropFollower(step, id);
  keepLateReply(state, caller, id, outcome);
  if (outcome.secretMarks) learnMarks(state, outcome.secretMarks);

  const [task, call] = [state.tasks.get(caller.task), waitOf(state, caller)];
  const { error } = outcome;
  if (!task || id !== messageIdOf(state, task, caller)) return;
  // Even if the call has failed on another input already, the next attempt must not get this error from memory.
  if (error && error.code !== "ALREADY_HANDLED") renew(task, `${caller.key}/${caller.index}`);
  if (call?.kind !== "call" || !call.children.has(caller.index)) return;

  charge(step, task, outcome.charges);
  if (!state.tasks.has(task.id)) return keepLateReply(state, caller, id, { ...outcome, charges: undefined });
  if (error && outcome.dropped && !task.caller && isProxy(state, task)) return dropMessage(step, task, error);
  if (error) {
    // It has had its reply, and so is not among the calls that the failure gives up.
    call.children.delete(caller.index);
    return failChild(step, caller, error);
  }
  returnTo(step, caller, producedBy(step, task, call, outcome));
}
