// What a sweep stores of each run that has ended. The numbers outlast the run, so that a sweep keeps its table after a
// prune. A scorer's words may quote the run's data, so they are stored with the run and go with it.
import { isDeepStrictEqual } from "node:util";
import { type RunStatus, storage } from "#core";
import { type RunResult, trials, type Troupe } from "#runtime";
import type { Verdict } from "./scoring.ts";
import { type Spending, spendingOf } from "./spending.ts";
import type { SweepPlan } from "./sweep-plan.ts";

/**
 * In a sweep of one run, tokens, cost and time leave out the past that the forks share. Over cases they include it, so
 * that they are what the variant would take alone.
 */
export interface Figures extends Spending {
  status: RunStatus;
  endedAt: number;
  ms: number | null;
  /** What the sweep paid for it, which never includes a shared past. */
  paid: Spending;
}

/** Release 0.1.0 stored only a `score` or an `error`. */
export interface Outcome extends Partial<Verdict> {
  figures?: Figures;
  /** Set if the run's own values hold a reason or an error. */
  hasWords?: true;
}

type Words = Pick<Verdict, "reason" | "error">;

const nameOf = (run: string) => `score ${run}`;
const WORDS = "score";

/** How long the past took that a case's run shares with the first. */
async function sharedMs(troupe: Troupe, first: string): Promise<number | undefined> {
  const trial = await troupe.service(trials).stateOf(first);
  return trial && trial.common.at - trial.createdAt;
}

/** Those of a run that has ended. The `stored` ones serve, unless it has been retried since. */
export async function figuresOf(
  troupe: Troupe,
  plan: SweepPlan,
  result: RunResult,
  stored?: Figures,
): Promise<Figures> {
  const { status, usage, fork, forkedFrom, createdAt, updatedAt: endedAt } = result;
  if (stored?.endedAt === endedAt && stored.status === status) return stored;
  const [paid, ownMs] = [spendingOf(usage, fork?.usage), endedAt - createdAt];
  if (plan.cases === undefined) return { status, endedAt, ...paid, ms: ownMs, paid };
  const before = forkedFrom === undefined ? 0 : await sharedMs(troupe, forkedFrom);
  return { status, endedAt, ...spendingOf(usage), ms: before === undefined ? null : before + ownMs, paid };
}

/** Without a verdict, an earlier one stays. */
export async function keepOutcome(
  troupe: Troupe,
  plan: SweepPlan,
  result: RunResult,
  verdict?: Verdict,
): Promise<void> {
  const [store, run] = [troupe.service(storage), result.id];
  const earlier = (await store.read(nameOf(run))) as Outcome | undefined;
  const figures = await figuresOf(troupe, plan, result, earlier?.figures);
  let outcome: Outcome = { ...earlier, figures };
  if (verdict) {
    const { reason, error, ...numbers } = verdict;
    outcome = { ...numbers, figures, ...(error !== undefined && { error: "It could not be scored." }) };
    if ((reason ?? error) !== undefined) {
      const words: Words = error === undefined ? { reason } : { error };
      await store.update(WORDS, () => words, { run });
      outcome.hasWords = true;
    }
  }
  if (!isDeepStrictEqual(earlier, outcome)) await store.update(nameOf(run), () => outcome);
}

export async function outcomeOf(troupe: Troupe, run: string): Promise<Outcome> {
  const store = troupe.service(storage);
  const outcome = ((await store.read(nameOf(run))) ?? {}) as Outcome;
  return outcome.hasWords ? { ...outcome, ...((await store.read(WORDS, { run })) as Words | undefined) } : outcome;
}
