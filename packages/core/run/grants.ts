import { type ErrorInfo, fault } from "../errors.ts";
import { amountOf } from "../graph/budget.ts";
import { quote } from "../names.ts";
import { complete, failScope } from "./closing.ts";
import { addLetter } from "./letters.ts";
import { graphOf, pathOf } from "./lookups.ts";
import { reservationsOf, tellCaller } from "./reservations.ts";
import type { Amounts, Reservation, Reservations, RunState, Task } from "./state.ts";
import type { Transition } from "./transition.ts";
import { type Account, accountsOf, rounded } from "./usage.ts";

/** Which of the waiting reservations fit their budgets now. */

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
