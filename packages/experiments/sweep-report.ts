import { type Params, quote, type RunStatus, storage, TroupeError } from "#core";
import { statusIfAny } from "#host";
import type { RunResult, Troupe } from "#runtime";
import { type Spending, spendingOf } from "./spending.ts";
import { planOf, type SweepPlan, variantsOf } from "./sweep-plan.ts";

/** One fork. Its tokens, cost and time leave out the past that it shares. */
export interface SweepRun extends Spending {
  id: string;
  status: RunStatus | "unstarted";
  output?: unknown;
  /** Why it failed, or could not be scored. */
  error?: string;
  score: number | null;
  ms: number | null;
}

export interface Spread {
  mean: number;
  min: number;
  max: number;
  /** That of a sample; 0 for one value. */
  stdev: number;
}

type Measure = "score" | "tokens" | "costUsd" | "ms";

/** One combination of params. Its figures cover the forks that are done, and are `null` if unknown. */
export interface Variant extends Record<Measure, Spread | null> {
  params: Params;
  /** That of its best fork. */
  output: unknown;
  done: number;
  failed: number;
  pending: number;
  runs: SweepRun[];
}

export interface SweepReport extends SweepPlan {
  /** The highest score first. */
  variants: Variant[];
}

export type Verdict = { score: number } | { error: string };

const verdictName = (run: string) => `score ${run}`;

export const keepVerdict = (troupe: Troupe, run: string, verdict: Verdict): Promise<Verdict> =>
  troupe.service(storage).update(verdictName(run), () => verdict);

export async function rowOf(troupe: Troupe, result: RunResult): Promise<SweepRun> {
  const { id, status, output, error, usage, fork, createdAt, updatedAt } = result;
  const verdict = (await troupe.service(storage).read(verdictName(id))) as Verdict | undefined;
  const spending = spendingOf(usage, fork?.usage);
  return {
    id,
    status,
    output,
    ...(error && { error: error.message }),
    score: null,
    ...verdict,
    ...spending,
    ms: updatedAt - createdAt,
  };
}

function spreadOf(values: number[]): Spread | null {
  if (values.length === 0) return null;
  const sum = (terms: number[]) => terms.reduce((total, term) => total + term, 0);
  const mean = sum(values) / values.length;
  const variance = sum(values.map((value) => (value - mean) ** 2)) / Math.max(values.length - 1, 1);
  const [min, max] = [Math.min(...values), Math.max(...values)];
  return min === max ? { mean: min, min, max, stdev: 0 } : { mean, min, max, stdev: Math.sqrt(variance) };
}

/** Unlike a subtraction, it leaves those with no score in their order. */
const byScore = (a = -Infinity, b = -Infinity) => Number(a < b) - Number(a > b);

function variantOf(params: Params, runs: SweepRun[]): Variant {
  const done = runs.filter(({ status }) => status === "done");
  const failed = runs.filter(({ status }) => status === "failed" || status === "cancelled").length;
  const known = (measure: Measure) => done.flatMap((run) => run[measure] ?? []);
  const whole = (measure: Measure) => (known(measure).length === done.length ? spreadOf(known(measure)) : null);
  return {
    params,
    output: done.toSorted((a, b) => byScore(a.score ?? undefined, b.score ?? undefined))[0]?.output,
    score: spreadOf(known("score")),
    tokens: whole("tokens"),
    costUsd: whole("costUsd"),
    ms: whole("ms"),
    done: done.length,
    failed,
    pending: runs.length - done.length - failed,
    runs,
  };
}

/** A sweep as it stands, from any process. */
export async function readSweep(troupe: Troupe, id: string): Promise<SweepReport> {
  const plan = await planOf(troupe, id);
  if (!plan) throw new TroupeError("UNKNOWN_SWEEP", `There is no sweep ${quote(id)}.`);
  const read = async (run: string): Promise<SweepRun> => {
    const result = await statusIfAny(troupe.run(run));
    if (result) return rowOf(troupe, result);
    return { id: run, status: "unstarted", score: null, tokens: null, costUsd: null, ms: null };
  };
  const variants: Variant[] = [];
  for (const { params, runs } of variantsOf(plan)) {
    const rows: SweepRun[] = [];
    for (const run of runs) rows.push(await read(run));
    variants.push(variantOf(params, rows));
  }
  return { ...plan, variants: variants.sort((a, b) => byScore(a.score?.mean, b.score?.mean)) };
}
