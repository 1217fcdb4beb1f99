import { type Context, quote, storage } from "#core";
import type { DailyBudget } from "./plan.ts";
import { TeamError } from "./record.ts";

const MINUTE_MS = 60_000;
const DAY_MS = 1440 * MINUTE_MS;
/** Use is summed by this span, so that a day's fits in a register. */
const BUCKET_MS = 10 * MINUTE_MS;

/** Tokens by the time at which they stop counting, the earliest first. */
type TokenLog = [until: number, tokens: number][];

const registerOf = ({ key }: DailyBudget) => `teams/daily/${key}`;

const current = (stored: unknown, now: number): TokenLog =>
  Array.isArray(stored) ? (stored as TokenLog).filter(([until]) => until > now) : [];

/** Refuses a task if one of these budgets was spent within the last 24 hours. */
export async function checkDailyBudgets(ctx: Context, budgets: DailyBudget[]): Promise<void> {
  for (const budget of budgets) {
    const { used, resetsInMinutes } = await ctx.step("check daily budget", async () => {
      const now = ctx.now();
      const tokenLog = current(await ctx.service(storage).read(registerOf(budget)), now);
      const sum = tokenLog.reduce((total, [, tokens]) => total + tokens, 0);
      let left = sum;
      const [until = now] = tokenLog.find(([, tokens]) => (left -= tokens) < budget.tokens) ?? [];
      return { used: sum, resetsInMinutes: Math.ceil((until - now) / MINUTE_MS) };
    });
    if (used < budget.tokens) continue;
    const { name, tokens } = budget;
    const message = `${quote(name)} has used ${used} of its ${tokens} daily tokens. It takes tasks again in ${resetsInMinutes} minutes.`;
    throw new TeamError({
      reason: "BudgetExceeded",
      code: "BUDGET_EXCEEDED",
      message,
      budget: { name, tokens, used, resetsInMinutes },
    });
  }
}

export async function chargeDailyBudgets(ctx: Context, budgets: DailyBudget[], tokens: number): Promise<void> {
  for (const budget of tokens > 0 ? budgets : []) {
    await ctx.step("charge daily budget", async () => {
      const now = ctx.now();
      const until = Math.ceil(now / BUCKET_MS) * BUCKET_MS + DAY_MS;
      await ctx.service(storage).update(registerOf(budget), (stored) => {
        const tokenLog = new Map(current(stored, now));
        return [...tokenLog.set(until, (tokenLog.get(until) ?? 0) + tokens)];
      });
    });
  }
}
