import { amountOf } from "../graph/budget.ts";
import type { Budget, Usage } from "../graph/context.ts";
import { ensure } from "../maps.ts";
import { currentMessage, messageServedBy } from "./current-message.ts";
import type { Charges, Payer } from "./entries.ts";
import { graphOf, pathOf, ROOT_SCOPE, scopeOf } from "./lookups.ts";
import type { Amounts, Reservation, RunState, Scope, Task } from "./state.ts";

/** What a run has used, and the budgets that bound it. */

export type RunUsage = Usage & {
  /** The same for each executor that was charged, by its path. */
  byStep?: Record<string, Usage>;
};

export function add(amounts: Amounts, charges: Charges): Amounts {
  for (const [name, amount] of charges) amounts.set(name, (amounts.get(name) ?? 0) + amount);
  return amounts;
}

export const toAmounts = (charges: Charges): Amounts => add(new Map(), charges);

export function toUsage(charges: Iterable<Charges[number]>): Usage {
  const sums = [...add(new Map(), [...charges])];
  return Object.fromEntries(sums.map(([name, amount]) => [name, Number.isNaN(amount) ? null : amount]));
}

/** Adds up the items of each call, so that `rows[0]/check` and `rows[1]/check` become `rows[*]/check`. */
function withItemsSummed(byPath: Map<string, Amounts>): Map<string, Amounts> {
  const sums = new Map<string, Amounts>();
  for (const [path, amounts] of byPath) {
    const sum = ensure(sums, path.replace(/\[\d+\]\//g, "[*]/"), (): Amounts => new Map());
    add(sum, [...amounts]);
  }
  return sums;
}

/** With more than `mostPaths` paths, items are no longer told apart. */
export function usageOf({ usage, usageByStep }: RunState, mostPaths = Infinity): RunUsage {
  if (!usageByStep) return toUsage(usage);
  const byPath = usageByStep.size > mostPaths ? withItemsSummed(usageByStep) : usageByStep;
  const byStep = Object.fromEntries([...byPath].map(([path, amounts]) => [path, toUsage(amounts)]));
  return Object.assign(toUsage(usage), { byStep });
}

export interface Account {
  name: Reservation["accounts"][number];
  scope: Scope;
  budget: Budget;
  spent: Amounts;
}

/** The budgets that a task spends from, the outermost first. */
export function accountsOf(state: RunState, task: Task): Account[] {
  const accounts: Account[] = [];
  const seen = new Set<Scope>();
  for (let link: Task | undefined = task; link;) {
    const scope = scopeOf(state, link.scope);
    const own = graphOf(state, scope).budget;
    const budget = own && state.raisedBudget && scope.id === ROOT_SCOPE ? { ...own, ...state.raisedBudget } : own;
    if (budget && !seen.has(scope))
      accounts.unshift({ name: scope.id, scope, budget, spent: (scope.spent ??= new Map<string, number>()) });
    seen.add(scope);
    const caller: Task["caller"] = link.caller ?? scope.caller;
    link = caller && state.tasks.get(caller.task);
  }
  const root = scopeOf(state, ROOT_SCOPE);
  const delivery = messageServedBy(state, task)?.delivery;
  if (delivery) {
    accounts.unshift({
      name: "message",
      scope: root,
      budget: delivery.terms?.budget ?? {},
      spent: (delivery.spent ??= new Map<string, number>()),
    });
  }
  accounts.unshift({ name: "run", scope: root, budget: state.budget ?? {}, spent: state.usage });
  return accounts;
}

/** It is asked for every task that is handed out, so it makes no list of accounts. */
export function isBudgeted(state: RunState, task: Task): boolean {
  if (state.budget ?? currentMessage(state)?.delivery?.terms?.budget) return true;
  for (let scope: Scope | undefined = scopeOf(state, task.scope), caller = task.caller; scope;) {
    if (graphOf(state, scope).budget) return true;
    const waiter = state.tasks.get((caller ?? scope.caller)?.task ?? 0);
    [scope, caller] = [waiter && scopeOf(state, waiter.scope), waiter?.caller];
  }
  return false;
}

/** The least that is left of each amount, if the task has any budget. */
export function budgetLeft(state: RunState, task: Task): Budget | undefined {
  const left = new Map<string, number>();
  for (const { budget, spent } of accountsOf(state, task)) {
    for (const [name, limit] of Object.entries(budget)) {
      left.set(name, Math.min(left.get(name) ?? Infinity, limit - amountOf(spent, name)));
    }
  }
  return left.size > 0 ? Object.fromEntries(left) : undefined;
}

export const rounded = (amount: number): number => Number(amount.toPrecision(9));

export function payerOf(state: RunState, task: Task): Payer {
  const scopes = accountsOf(state, task).flatMap(({ name }) => (typeof name === "number" ? name : []));
  return { path: pathOf(state, task), scopes, message: messageServedBy(state, task)?.delivery?.id };
}
