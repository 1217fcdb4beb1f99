// What a sweep stores of each run that has ended. The numbers outlast the run, so that a sweep keeps its table after a
// prune. A scorer's words may quote the run's data, so they are stored with the run and go with it.
import { isDeepStrictEqual } from "node:util";
import { hasEnded, type RunStatus, storage } from "#core";
import { statusIfAny } from "#host";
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
  const started = await statusIfAny(troupe.run(first));
  const trial = started && (await troupe.service(trials).stateOf(first));
  return started && trial && trial.common.at - started.createdAt;
}

/** Gives nothing unless the run has ended, and is still there. */
export async function figuresOf(troupe: Troupe, plan: SweepPlan, result: RunResult): Promise<Figures | undefined> {
  const { status, usage, fork, forkedFrom, createdAt, updatedAt, pruned } = result;
  if (pruned || !hasEnded(status)) return undefined;
  const [paid, ownMs] = [spendingOf(usage, fork?.usage), updatedAt - createdAt];
  if (plan.cases === undefined) return { status, ...paid, ms: ownMs, paid };
  const before = forkedFrom === undefined ? 0 : await sharedMs(troupe, forkedFrom);
  return { status, ...spendingOf(usage), ms: before === undefined ? null : before + ownMs, paid };
}

/** Without a verdict, an earlier one stays. */
export async function keepOutcome(troupe: Troupe, run: string, figures: Figures, verdict?: Verdict): Promise<void> {
  const store = troupe.service(storage);
  const earlier = (await store.read(nameOf(run))) as Outcome | undefined;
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
