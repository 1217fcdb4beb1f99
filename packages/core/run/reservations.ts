import { ensure } from "../maps.ts";
import { queueOf } from "./addresses.ts";
import { currentMessage } from "./current-message.ts";
import type { Charges } from "./entries.ts";
import { addLetter } from "./letters.ts";
import type { Amounts, Reservation, Reservations, RunState, Task } from "./state.ts";
import type { Transition } from "./transition.ts";
import { accountsOf, toAmounts } from "./usage.ts";

/**
 * A step reserves its likely cost before it spends, so that parallel work cannot all count on the same remainder of a
 * budget. A reservation lasts until the step is stored, when its real charges take its place.
 */

export const reservationsOf = (state: RunState): Reservations =>
  (state.reservations ??= { waiting: new Map(), held: new Map(), largest: new Map(), charged: new Map(), reports: 0 });

export const reservationId = (task: number, step: string): string => `${task}/${step}`;

export function reserve(
  step: Transition,
  task: Task,
  id: string,
  fields: Omit<Reservation, "task" | "accounts">,
): void {
  const { waiting, held } = reservationsOf(step.state);
  const wasHeld = held.delete(id);
  const accounts = accountsOf(step.state, task).map(({ name }) => name);
  waiting.set(id, { task: task.id, accounts, ...fields });
  if (wasHeld) tellCaller(step, id);
}

/** A keyed actor spends its caller's budget too, so it reserves there as well. A caller in another domain may be out of reach. */
export function tellCaller(step: Transition, id: string, likely?: Amounts): boolean {
  const { state } = step;
  const delivery = currentMessage(state)?.delivery;
  if (!delivery?.terms?.budget || !delivery.replyTo || delivery.replyTo.domain !== undefined) return false;
  const { run, queue, caller } = delivery.replyTo;
  const about = { message: delivery.id, caller, from: { run: state.id, queue: queueOf(state) } };
  const { held, waiting } = reservationsOf(state);
  const unstored = [...held.values(), ...waiting.values()].flatMap(({ spent = [] }) => [...spent]);
  const total = toAmounts([...(delivery.spent ?? []), ...unstored]);
  const spent = { number: ++reservationsOf(state).reports, spent: [...total] };
  addLetter(step, {
    run,
    queue,
    request: { type: "reserve", id, ...about, ...spent, ...(likely && { likely: [...likely] }) },
  });
  return true;
}

export function release(step: Transition, id: string): void {
  const { waiting, held } = reservationsOf(step.state);
  waiting.delete(id);
  if (held.delete(id)) tellCaller(step, id);
}

/** As a step is stored. Later reservations of its executor are at least as large as what it really cost. */
export function settleReservation(step: Transition, task: Task, key: string, charges: Charges | undefined): void {
  const { waiting, held, largest } = reservationsOf(step.state);
  const id = reservationId(task.id, key);
  if (!held.has(id) && !waiting.has(id)) return;
  const most = ensure(largest, task.node, (): Amounts => new Map());
  for (const [name, amount] of toAmounts(charges ?? [])) if (amount > (most.get(name) ?? 0)) most.set(name, amount);
  release(step, id);
}

export function releaseAllOf(step: Transition, task: Task): void {
  const { waiting, held } = reservationsOf(step.state);
  for (const [id, reservation] of [...waiting, ...held]) if (reservation.task === task.id) release(step, id);
}
