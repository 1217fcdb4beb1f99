import { type Params, quote, TroupeError } from "#core";
import { trials, type Troupe } from "#runtime";
import { type Attendance, attendanceOf } from "./attendance.ts";
import { type CaseResult, type CaseStatistics, scoresByCase, statisticsOf, worstFirst } from "./case-report.ts";
import { labelOf } from "./cases/labels.ts";
import type { Spending } from "./spending.ts";
import { rounded, type Spread, spreadOf, sum } from "./statistics.ts";
import { planOf, runsOf, type SweepPlan, variantsOf } from "./sweep-plan.ts";
import { hasFailed, readEach, type Reading, readRun, type SweepRun } from "./sweep-runs.ts";
import { isPending, statusOf, type SweepStatus } from "./sweep-status.ts";

type Measure = "score" | "tokens" | "costUsd" | "ms";

/**
 * One combination of params. Its figures are `null` if unknown. They cover the runs that are done, and over cases also
 * those that failed.
 */
export interface Variant extends Record<Measure, Spread | null>, Partial<Omit<CaseStatistics, "score">> {
  params: Params;
  /** 1 for the highest score. Equal scores share a rank, and without a score there is none. */
  rank: number | null;
  /** The id and the output of its best run that is done. */
  best?: string;
  output: unknown;
  done: number;
  failed: number;
  /** Those that have yet to end. */
  pending: number;
  /** Those that are done, but that the scorer could not score. */
  unscored: number;
  runs: SweepRun[];
}

export interface SweepReport extends SweepPlan {
  status: SweepStatus;
  /** How many runs have ended, and been given to the scorer if there is one. */
  settled: number;
  /** What has been paid for the runs that have ended, with each shared step once, and for their judges. */
  spent: { runs: Spending; judges: Spending };
  /** The highest score first. Over cases they stay in their order, since each is compared with the first. */
  variants: Variant[];
  /** Over cases: each of them, the worst regression first. */
  results?: CaseResult[];
  /** Over cases: set if no run has read anything that is varied, so that all variants did the same. */
  unvaried?: true;
}

/** Unlike a subtraction, it leaves those with no score in their order. */
const byScore = (a = -Infinity, b = -Infinity) => Number(a < b) - Number(a > b);

function variantOf(params: Params, runs: SweepRun[], statistics?: CaseStatistics): Variant {
  const [done, failed] = [runs.filter(({ status }) => status === "done"), runs.filter(hasFailed)];
  const counted = statistics ? [...done, ...failed] : done;
  const known = (measure: Measure) => counted.flatMap((run) => run[measure] ?? []);
  const whole = (measure: Measure) => (known(measure).length === counted.length ? spreadOf(known(measure)) : null);
  const [best] = done.toSorted((a, b) => byScore(a.score ?? undefined, b.score ?? undefined));
  return {
    params,
    rank: null,
    ...(best && { best: best.id }),
    output: best?.output,
    score: spreadOf(known("score")),
    ...statistics,
    tokens: whole("tokens"),
    costUsd: whole("costUsd"),
    ms: whole("ms"),
    done: done.length,
    failed: failed.length,
    pending: runs.length - done.length - failed.length,
    unscored: done.filter(({ error }) => error !== undefined).length,
    runs,
  };
}

function ranked(variants: Variant[]): Variant[] {
  const means = variants.flatMap(({ score }) => (score ? rounded(score.mean) : [])).sort(byScore);
  const ranks = new Map(means.map((mean, index) => [mean, index + 1] as const).reverse());
  return variants.map((each) => ({ ...each, rank: each.score && (ranks.get(rounded(each.score.mean)) ?? null) }));
}

function totalOf(parts: (Spending | undefined)[]): Spending {
  const total = (measure: keyof Spending) => {
    const amounts = parts.flatMap((part) => (part ? [part[measure]] : []));
    return amounts.every((amount) => amount !== null) ? rounded(sum(amounts)) : null;
  };
  return { tokens: total("tokens"), costUsd: total("costUsd") };
}

/** Each variant's runs, case by case. */
async function readRuns(troupe: Troupe, plan: SweepPlan, { scorer }: Attendance): Promise<Reading[][]> {
  const numbers = plan.cases === undefined ? [undefined] : Array.from({ length: plan.cases }, (_, index) => index + 1);
  const planned = numbers.flatMap((number) => runsOf(plan, number).map((run) => ({ ...run, number })));
  const readings = await readEach(planned, ({ id }) => readRun(troupe, plan, id, scorer));
  const byVariant = variantsOf(plan).map((): Reading[] => []);
  planned.forEach(({ variant, number }, index) => {
    const reading = readings[index] as Reading;
    if (number !== undefined) reading.run.case = number;
    byVariant[variant]?.push(reading);
  });
  return byVariant;
}

/** A misspelt param would otherwise look like a change that made no difference. */
async function isUnvaried(troupe: Troupe, { vary }: SweepPlan, firsts: SweepRun[]): Promise<boolean> {
  const done = firsts.filter(({ status, pruned }) => status === "done" && !pruned);
  if (Object.keys(vary).length === 0 || done.length < firsts.length) return false;
  for (const { id } of done) {
    const trial = await troupe.service(trials).stateOf(id);
    if (!trial || trial.used) return false;
  }
  return true;
}

async function overCases(troupe: Troupe, plan: SweepPlan, runs: SweepRun[][], cases: number) {
  const byCase = scoresByCase(runs, cases);
  const firsts = (runs[0] ?? []).filter((_, index) => index % plan.repeat === 0);
  const labels = await readEach(firsts, ({ id }) => labelOf(troupe, id));
  const results = labels.map((label, index) => ({
    case: index + 1,
    ...label,
    scores: byCase.map((scores) => scores[index] ?? null),
  }));
  const variants = variantsOf(plan).map((params, at) => variantOf(params, runs[at] ?? [], statisticsOf(byCase, at)));
  const unvaried = await isUnvaried(troupe, plan, firsts);
  return { variants: ranked(variants), results: worstFirst(results), ...(unvaried && { unvaried }) };
}

function overForks(plan: SweepPlan, runs: SweepRun[][]) {
  const variants = ranked(variantsOf(plan).map((params, at) => variantOf(params, runs[at] ?? [])));
  return { variants: variants.sort((a, b) => (a.rank ?? variants.length + 1) - (b.rank ?? variants.length + 1)) };
}

/** A sweep as it stands, from any process. */
export async function readSweep(troupe: Troupe, id: string): Promise<SweepReport> {
  const plan = await planOf(troupe, id);
  if (!plan) throw new TroupeError("UNKNOWN_SWEEP", `There is no sweep ${quote(id)}.`);
  // Before the runs: a sweep that ends meanwhile must not be taken for one that was stopped.
  const attendance = await attendanceOf(troupe, id);
  const isAttended = attendance.until > Date.now();
  const byVariant = await readRuns(troupe, plan, attendance);
  const [readings, runs] = [byVariant.flat(), byVariant.map((each) => each.map(({ run }) => run))];
  return {
    ...plan,
    status: await statusOf(troupe, readings, attendance, isAttended),
    settled: readings.filter(({ run }) => !isPending(run, attendance)).length,
    spent: { runs: totalOf(readings.map(({ paid }) => paid)), judges: totalOf(readings.map(({ judging }) => judging)) },
    ...(plan.cases === undefined ? overForks(plan, runs) : await overCases(troupe, plan, runs, plan.cases)),
  };
}
