import { isPlain } from "../values/plain.ts";

/** Names that stored budgets may have, but that a new one is refused for, since it would bound nothing as meant. */
const RETIRED = new Map([
  ["maxTotalTokens", "totalTokens"],
  ["maxUsd", "costUsd"],
  ["maxCost", "costUsd"],
]);

const STANDS_FOR = new Map([
  ["tokens", "totalTokens"],
  ["maxTokens", "totalTokens"],
  ["usd", "costUsd"],
  ["cost", "costUsd"],
  ["maxCostUsd", "costUsd"],
  ...RETIRED,
]);

export function budgetProblem(budget: unknown = {}): string | undefined {
  const fits = (limit: unknown) => typeof limit === "number" && limit >= 0;
  if (!isPlain(budget) || !Object.values(budget).every(fits))
    return "budget must give a number, at least 0, for each name.";
  const retired = Object.keys(budget).find((name) => RETIRED.has(name));
  return retired && `budget has no ${retired}. Use ${RETIRED.get(retired)}.`;
}

/**
 * The amount that a budget's name bounds. A name such as `cost` is the run's own amount once it has charged one, and
 * the models' until then, so it cannot be translated when the budget is given.
 */
export const amountOf = (spent: ReadonlyMap<string, number>, name: string): number =>
  spent.get(name) ?? spent.get(STANDS_FOR.get(name) ?? name) ?? 0;
