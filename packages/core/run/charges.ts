import { fault } from "../errors.ts";
import { amountOf } from "../graph/budget.ts";
import { ensure } from "../maps.ts";
import { quote } from "../names.ts";
import { failScope } from "./closing.ts";
import { currentMessage } from "./current-message.ts";
import type { Charges, Entry } from "./entries.ts";
import { graphOf, pathOf } from "./lookups.ts";
import type { Amounts, RunState, Task } from "./state.ts";
import type { Transition } from "./transition.ts";
import { unfinishedScope } from "./unfinished.ts";
import { add, accountsOf, rounded } from "./usage.ts";

/** How what a step has spent is counted, and fails a scope that it takes past its budget. */

const usageAt = (state: RunState, path: string) =>
  ensure((state.usageByStep ??= new Map<string, Amounts>()), path, (): Amounts => new Map());

/** For what was spent on behalf of a task that may be gone by now. */
export function chargeLate(step: Transition, id: number, charges: Charges): void {
  const task = step.state.tasks.get(id);
  if (task) charge(step, task, charges);
  else add(step.state.usage, charges);
}

export function chargeOvertaken(step: Transition, entry: Extract<Entry, { type: "overtaken" }>): void {
  const { state } = step;
  const { of, path, charges, scopes = [], message } = entry;
  const task = state.tasks.get(of);
  if (task) return charge(step, task, charges);
  const delivery = state.ending ? undefined : currentMessage(state)?.delivery;
  const budgets = scopes.map((id) => (state.scopes.get(id) ?? unfinishedScope(state, id))?.spent);
  if (delivery?.id === message) budgets.push(delivery?.spent);
  for (const amounts of [state.usage, usageAt(state, path), ...budgets]) if (amounts) add(amounts, charges);
}

/** Counts the charges, and fails the outermost scope that they take past its budget. That may remove the task. */
export function charge(step: Transition, task: Task, charges: Charges | undefined): void {
  if (!charges) return;
  const { state } = step;
  if (!state.tasks.has(task.id)) return void add(state.usage, charges);
  const path = pathOf(state, task);
  add(usageAt(state, path), charges);
  const accounts = accountsOf(state, task);
  for (const { spent } of accounts) add(spent, charges);

  for (const { scope, budget, spent } of accounts) {
    for (const [name, limit] of Object.entries(budget)) {
      const used = rounded(amountOf(spent, name));
      if (used <= limit) continue;
      const owner = `${quote(graphOf(state, scope).name)} has a budget of ${rounded(limit)} ${name}`;
      const problem = Number.isNaN(used)
        ? `${owner}, and cannot keep to it: ${quote(path)} used an unknown amount. Give its price.`
        : `${owner}, and has used ${used}.`;
      return failScope(step, scope, { ...fault("BUDGET_EXCEEDED", problem), executor: task.node });
    }
  }
}
