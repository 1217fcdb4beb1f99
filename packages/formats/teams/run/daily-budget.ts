import { setTimeout as delay } from "node:timers/promises";
import { type Context, quote, type StepInfo, storage } from "#core";
import type { DailyBudget } from "./plan.ts";
import { TeamError } from "./record.ts";

/**
 * A daily budget is shared by runs, so it lies in a register and not in a journal. As with a run's budget, each model
 * call first reserves its likely tokens. One that does not fit waits for those under way, and then goes alone if
 * anything is left.
 */

const MINUTE_MS = 60_000;
const DAY_MS = 1440 * MINUTE_MS;
/** Use is summed by this span, so that a day's fits in a register. */
const BUCKET_MS = 10 * MINUTE_MS;
/** How often a call that waits for room looks again. */
const LOOK_AGAIN_MS = 100;

/** Tokens by the time at which they stop counting. Those with the key of a call are reserved, and the others used. */
type Ledger = [until: number, tokens: number, call?: string][];

const registerOf = ({ key }: DailyBudget) => `teams/daily/${key}`;

/** What still counts, without the reservation of `call`, which is left over if that call was cut off by a crash. */
const current = (stored: unknown, now: number, call = ""): Ledger =>
  Array.isArray(stored) ? (stored as Ledger).filter(([until, , holder]) => until > now && holder !== call) : [];

const usedIn = (ledger: Ledger) => ledger.filter(([, , call]) => call === undefined);

const sumOf = (ledger: Ledger) => ledger.reduce((sum, [, tokens]) => sum + tokens, 0);

function standingOf(budget: DailyBudget, ledger: Ledger, now: number) {
  const used = sumOf(usedIn(ledger));
  let left = used;
  const [until = now] = usedIn(ledger).find(([, tokens]) => (left -= tokens) < budget.tokens) ?? [];
  return { used, resetsInMinutes: Math.ceil((until - now) / MINUTE_MS) };
}

/** An error comes back from a step without its class, so a refusal there has these plain fields. */
type Spent = ReturnType<typeof standingOf> & { spentBudget: string };

function refusal({ key, name, tokens }: DailyBudget, { used, resetsInMinutes }: ReturnType<typeof standingOf>) {
  const message = `${quote(name)} has used ${used} of its ${tokens} daily tokens. It takes tasks again in ${resetsInMinutes} minutes.`;
  const budget = { name, tokens, used, resetsInMinutes };
  const error = new TeamError({ reason: "BudgetExceeded", code: "BUDGET_EXCEEDED", message, budget });
  return Object.assign(error, { spentBudget: key, used, resetsInMinutes } satisfies Spent);
}

/** Refuses a task if one of these budgets is spent. Gives false for a stored task that is to be charged at its end. */
export async function checkDailyBudgets(ctx: Context, budgets: DailyBudget[]): Promise<boolean> {
  let chargesEachCall = true;
  for (const budget of budgets) {
    const standing = await ctx.step("check daily budget", async () => {
      const ledger = current(await ctx.service(storage).read(registerOf(budget)), ctx.now());
      return { ...standingOf(budget, ledger, ctx.now()), chargesEachCall: true };
    });
    chargesEachCall &&= standing.chargesEachCall === true;
    if (standing.used >= budget.tokens) throw refusal(budget, standing);
  }
  return chargesEachCall;
}

/** Puts the tokens that were used in the place of the call's reservation. */
async function charge(ctx: Context, budget: DailyBudget, tokens: number, call?: string): Promise<void> {
  const now = ctx.now();
  const until = Math.ceil(now / BUCKET_MS) * BUCKET_MS + DAY_MS;
  await ctx.service(storage).update(registerOf(budget), (stored) => {
    const ledger = current(stored, now, call);
    const bucket = usedIn(ledger).find(([each]) => each === until);
    if (bucket) bucket[1] += tokens;
    else if (tokens > 0) ledger.push([until, tokens]);
    return ledger;
  });
}

/** For a task that was stored before calls were charged one by one. */
export async function chargeTask(ctx: Context, budgets: DailyBudget[], tokens: number): Promise<void> {
  for (const budget of tokens > 0 ? budgets : [])
    await ctx.step("charge daily budget", () => charge(ctx, budget, tokens));
}

async function reserve(ctx: Context, budget: DailyBudget, likely: number, call: StepInfo, holdMs: number) {
  const [values, register] = [ctx.service(storage), registerOf(budget)];
  function fits(ledger: Ledger): boolean {
    const standing = standingOf(budget, ledger, ctx.now());
    if (standing.used >= budget.tokens) throw refusal(budget, standing);
    return sumOf(ledger) + likely <= budget.tokens || usedIn(ledger).length === ledger.length;
  }
  for (;;) {
    // A call that waits only reads, so that it costs no write to the store.
    while (!fits(current(await values.read(register), ctx.now(), call.key)))
      await delay(LOOK_AGAIN_MS, undefined, { signal: call.signal });
    const ledger = await values.update(register, (stored): Ledger => {
      const others = current(stored, ctx.now(), call.key);
      return fits(others) ? [...others, [ctx.now() + holdMs, likely, call.key]] : others;
    });
    if (ledger.some(([, , holder]) => holder === call.key)) return;
  }
}

/**
 * A context in which each model call whose step has this name keeps to the budgets. The calls must come one at a time.
 * A reservation lapses after `holdMs`, in case its node has died.
 */
export function withDailyBudgets(ctx: Context, budgets: DailyBudget[], stepName: string, holdMs: number): Context {
  let call: { info: StepInfo; used: number; provisional: number; refusal?: unknown } | undefined;

  async function metered<T>(info: StepInfo, work: (info: StepInfo) => T): Promise<Awaited<T>> {
    const own: NonNullable<typeof call> = (call = { info, used: 0, provisional: 0 });
    try {
      return await work(info);
    } catch (error) {
      throw own.refusal ?? error;
    } finally {
      for (const budget of budgets) await charge(ctx, budget, own.used + own.provisional, info.key);
    }
  }

  const overrides: Pick<Context, "step" | "reserve" | "charge"> = {
    step(name, work, options) {
      if (name !== stepName) return ctx.step(name, work, options);
      return ctx
        .step(name, (info) => metered(info, work), options)
        .catch((error: Partial<Spent>) => {
          const budget = budgets.find(({ key }) => key === error.spentBudget);
          throw budget ? refusal(budget, error as Spent) : (error as Error);
        });
    },
    async reserve(likely) {
      const own = call;
      await ctx.reserve(likely);
      if (!own) return;
      try {
        for (const budget of budgets) await reserve(ctx, budget, likely.totalTokens ?? 0, own.info, holdMs);
      } catch (error) {
        if (error instanceof TeamError) own.refusal = error;
        throw error;
      }
    },
    charge(usage, options) {
      const tokens = usage.totalTokens ?? 0;
      if (call)
        Object.assign(
          call,
          options?.provisional ? { provisional: tokens } : { provisional: 0, used: call.used + tokens },
        );
      ctx.charge(usage, options);
    },
  };
  if (budgets.length === 0) return ctx;
  return new Proxy(ctx, {
    get: (target, key): unknown => Reflect.get(Object.hasOwn(overrides, key) ? overrides : target, key),
  });
}
