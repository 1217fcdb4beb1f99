import { charge } from "./charges.ts";
import { failScope } from "./closing.ts";
import { currentMessage } from "./current-message.ts";
import type { Charges, Request } from "./entries.ts";
import { grant } from "./grants.ts";
import { messageIdOf } from "./letters.ts";
import { ROOT_SCOPE, scopeOf } from "./lookups.ts";
import { release, reservationId, reservationsOf, reserve } from "./reservations.ts";
import type { Amounts, Caller, RunState } from "./state.ts";
import type { Transition } from "./transition.ts";
import { toAmounts } from "./usage.ts";

/** How a keyed actor's spending counts against its caller's budget while it is still at work. */

const beyond = (spent: Charges, charged: Amounts | undefined): Charges =>
  spent.map(([name, amount]) => [name, amount - (charged?.get(name) ?? 0)]);

/** In the caller. With `likely` the actor asks for a reservation, and without it gives one back. */
export function receiveReservation(step: Transition, request: Extract<Request, { type: "reserve" }>): void {
  const { state } = step;
  const { message, caller, from, number, spent, likely } = request;
  const task = state.tasks.get(caller.task);
  const { charged, waiting, held } = reservationsOf(state);
  const before = charged.get(message);
  // Letters keep no order, so one that gives back may come after the reply, which has settled everything.
  if (!task || message !== messageIdOf(state, task, caller) || (!likely && !before)) return;

  const id = reservationId(task.id, `${message} ${request.id}`);
  if (number > (before?.number ?? 0)) {
    charged.set(message, { number, amounts: toAmounts(spent) });
    if (spent.length > 0) charge(step, task, beyond(spent, before?.amounts));
    if (!state.tasks.has(task.id)) return;
  }
  // A step that asks again first gives back what it had, and that letter may be the later to arrive.
  if (number < ((waiting.get(id) ?? held.get(id))?.number ?? 0)) return;
  if (likely) reserve(step, task, id, { likely: toAmounts(likely), number, grant: { ...from, id: request.id } });
  else release(step, id);
}

/** In the caller, as the reply comes: what has not been charged yet. */
export function closeAccount(step: Transition, caller: Caller, message: string, spent: Charges | undefined) {
  const reservations = step.state.reservations;
  const before = reservations?.charged.get(message);
  if (!reservations || !before) return spent;
  reservations.charged.delete(message);
  const prefix = reservationId(caller.task, `${message} `);
  for (const id of [...reservations.waiting.keys(), ...reservations.held.keys()])
    if (id.startsWith(prefix)) release(step, id);
  return spent && beyond(spent, before.amounts);
}

/** In the actor. */
export function receiveGrant(step: Transition, { id, error }: Extract<Request, { type: "reserved" }>): void {
  if (!error) return grant(step, id);
  if (step.state.reservations?.held.get(id)?.grant) failScope(step, scopeOf(step.state, ROOT_SCOPE), error);
}

/** A reservation that this keyed actor's caller has yet to grant, and where that caller is. */
export function awaitedGrant(
  state: RunState,
): { id: string; run: string; caller: Caller; message: string } | undefined {
  const delivery = state.reservations && currentMessage(state)?.delivery;
  const [id] = [...(state.reservations?.held ?? [])].find(([, each]) => each.grant) ?? [];
  if (id === undefined || !delivery?.replyTo) return undefined;
  return { id, run: delivery.replyTo.run, caller: delivery.replyTo.caller, message: delivery.id };
}
