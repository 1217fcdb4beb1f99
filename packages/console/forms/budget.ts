import type { Run } from "#server/shapes";
import { decimal, isRecord } from "../data/format.ts";
import { type Field, fieldOf } from "./schema.ts";
import { FormError, valueOf } from "./values.ts";

const TITLES: Partial<Record<string, string>> = { totalTokens: "Tokens", costUsd: "Cost in dollars" };

/** The amount whose budget the run has spent, if it failed for that. Only the error's message names it. */
export const spentBudgetOf = ({ error }: Run): string | undefined =>
  error?.code === "BUDGET_EXCEEDED" ? /has a budget of \S+ (.+?), and /.exec(error.message)?.[1] : undefined;

export function budgetField(run: Run): Field {
  const names = new Set([spentBudgetOf(run) ?? "totalTokens", ...Object.keys(TITLES)]);
  const properties = [...names].map((name) => {
    const used = run.usage[name];
    const description = typeof used === "number" ? `The run has used ${decimal(used)}, which counts.` : undefined;
    return [name, { type: "number", minimum: 0, title: TITLES[name] ?? name, description }] as const;
  });
  return fieldOf({ type: "object", properties: Object.fromEntries(properties) }, "Budget");
}

export function budgetIn(field: Field, form: FormData): Record<string, unknown> | undefined {
  const budget = valueOf(field, form);
  return isRecord(budget) && Object.keys(budget).length > 0 ? budget : undefined;
}

/** Refuses a limit that is used up already, since the run would only fail again. */
export function checkRoomIn(field: Field, budget: Record<string, unknown> | undefined, { usage }: Run): void {
  const problems = (field.kind === "group" ? field.fields : []).flatMap(({ key, name, label }) => {
    const [limit, used] = [budget?.[key], usage[key]];
    const isSpent = typeof limit === "number" && typeof used === "number" && used > 0 && limit < used;
    return isSpent ? [[name, `${label} must be at least the ${used} that the run has used.`] as const] : [];
  });
  if (problems.length > 0) throw new FormError(new Map(problems));
}
