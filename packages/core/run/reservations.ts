import { type ErrorInfo, fault } from "../errors.ts";
import { amountOf } from "../graph/budget.ts";
import { ensure } from "../maps.ts";
import { quote } from "../names.ts";
import { queueOf } from "./addresses.ts";
import { complete, failScope } from "./closing.ts";
import type { Charges } from "./entries.ts";
import { addLetter, currentMessage } from "./letters.ts";
import { graphOf, pathOf } from "./lookups.ts";
import type { Amounts, Reservation, Reservations, RunState, Task } from "./state.ts";
import type { Transition } from "./transition.ts";
import { type Account, accountsOf, rounded, toAmounts } from "./usage.ts";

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
function tellCaller(step: Transition, id: string, likely?: Amounts): boolean {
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

export function grant(step: Transition, id: string): void {
  const reservation = step.state.reservations?.held.get(id);
  const task = reservation && step.state.tasks.get(reservation.task);
  if (!task || !reservation.grant) return;
  const to = reservation.grant;
  reservation.grant = undefined;
  if ("key" in to) complete(step, task, { key: to.key, spare: true });
  else addLetter(step, { run: to.run, queue: to.queue, request: { type: "reserved", id: to.id } });
}

function refusalOf(
  state: RunState,
  task: Task,
  { scope }: Account,
  name: string,
  limit: number,
  used: number,
): ErrorInfo {
  const owner = `${quote(graphOf(state, scope).name)} has a budget of ${rounded(limit)} ${name}`;
  const path = quote(pathOf(state, task));
  const problem = Number.isNaN(used)
    ? `${owner}, and cannot keep to it: ${path} would use an unknown amount. Give its price.`
    : `${owner}, and has used ${rounded(used)}, so nothing is left for ${path}.`;
  return { ...fault("BUDGET_EXCEEDED", problem), executor: task.node };
}

/** The reservations that are held by the steps around this one. A nested step's key begins with the outer one's. */
function heldAround({ held }: Reservations, id: string): string[] {
  return [...id.matchAll(/\//g)].map(({ index }) => id.slice(0, index)).filter((outer) => held.has(outer));
}

/** One that does not fit waits for those under way, and then goes alone if anything is left. */
function judge(
  state: RunState,
  task: Task,
  likely: Amounts,
  account: Account,
  isInner: boolean,
): "fits" | "waits" | ErrorInfo {
  const reservations = reservationsOf(state);
  const { held, waiting } = reservations;
  const counts = ({ accounts }: Reservation) => accounts.includes(account.name);
  // A step cannot end while one inside it waits, so an inner step that waited for it might wait for ever.
  const stalled = new Set(isInner ? [...waiting.keys()].flatMap((id) => heldAround(reservations, id)) : []);
  const underWay = [...held].flatMap(([id, each]) => (counts(each) && !stalled.has(id) ? each : []));
  const unstored = [...held.values(), ...waiting.values()].flatMap((each) =>
    each.spent && counts(each) ? each.spent : [],
  );
  for (const [name, limit] of Object.entries(account.budget)) {
    const amount = amountOf(likely, name);
    const used = unstored.reduce((sum, each) => sum + amountOf(each, name), amountOf(account.spent, name));
    if (Number.isNaN(amount + used)) return refusalOf(state, task, account, name, limit, NaN);
    const reserved = underWay.reduce((sum, each) => sum + amountOf(each.likely, name), 0);
    if (amount === 0 || rounded(used + reserved + amount) <= limit) continue;
    if (reserved > 0) return "waits";
    if (rounded(used) >= limit) return refusalOf(state, task, account, name, limit, used);
  }
  return "fits";
}

/** Grants what fits, in the order of asking, or fails the scope whose budget is spent. */
export function reviewReservations(step: Transition): void {
  const { state } = step;
  const { waiting, held, largest } = reservationsOf(state);
  const blocked = new Set<Account["name"]>();
  waiters: for (const [id, reservation] of waiting) {
    const task = state.tasks.get(reservation.task);
    // Those ahead of an inner step may be waiting for the step around it.
    const isInner = heldAround(reservationsOf(state), id).length > 0;
    if (!task || (!isInner && reservation.accounts.some((name) => blocked.has(name)))) continue;
    const { likely } = reservation;
    for (const [name, amount] of largest.get(task.node) ?? [])
      if (amount > (likely.get(name) ?? Infinity)) likely.set(name, amount);

    for (const account of accountsOf(state, task)) {
      const verdict = judge(state, task, likely, account, isInner);
      if (verdict === "fits") continue;
      if (verdict === "waits") blocked.add(account.name);
      else failScope(step, account.scope, verdict);
      continue waiters;
    }
    waiting.delete(id);
    held.set(id, reservation);
    if (!tellCaller(step, id, likely)) grant(step, id);
  }
}
