import type { CaseLabel } from "./cases/labels.ts";
import { type Interval, intervalOfDifference, intervalOfMean, rounded, type Spread, spreadOf } from "./statistics.ts";
import { hasFailed, type SweepRun } from "./sweep-runs.ts";

/** A variant's scores less the first variant's, over the cases that have both. */
export interface Difference {
  mean: number;
  interval: Interval | null;
  /** Counts of cases. */
  better: number;
  worse: number;
  same: number;
}

export interface CaseStatistics {
  /** Over the cases, each with the mean of its repeats. */
  score: Spread | null;
  /** For the mean score. */
  interval: Interval | null;
  /** `null` for the first variant. */
  difference: Difference | null;
}

/** One case, with its id and the beginning of its input and its expected value, unless it has been pruned. */
export interface CaseResult extends CaseLabel {
  /** Its place in the data set, from 1. */
  case: number;
  /** For each variant. */
  scores: (number | null)[];
}

/**
 * Each variant's score on each case. A run that failed counts as 0, or as the sweep's lowest score if that is less:
 * if it were left out, a variant would gain by failing on the hard cases.
 */
export function scoresByCase(variants: SweepRun[][], cases: number): (number | null)[][] {
  const given = variants.flat().flatMap(({ score }) => score ?? []);
  const ofFailure = given.length > 0 ? Math.min(0, ...given) : null;
  return variants.map((runs) => {
    const repeats = Array.from({ length: cases }, (): number[] => []);
    for (const run of runs) {
      const score = hasFailed(run) ? ofFailure : run.score;
      if (score !== null) repeats[(run.case ?? 0) - 1]?.push(score);
    }
    return repeats.map((scores) => spreadOf(scores)?.mean ?? null);
  });
}

const change = (before: number, after: number) => rounded(rounded(after) - rounded(before));

function differenceOf(first: (number | null)[], scores: (number | null)[]): Difference | null {
  const pairs = scores.flatMap((after, index) => {
    const before = first[index] ?? null;
    return before === null || after === null ? [] : [[before, after] as const];
  });
  const changes = pairs.map((pair) => change(...pair));
  const spread = spreadOf(changes);
  const count = (sign: number) => changes.filter((each) => Math.sign(each) === sign).length;
  const counts = { better: count(1), worse: count(-1), same: count(0) };
  return spread && { mean: spread.mean, interval: intervalOfDifference(pairs), ...counts };
}

export function statisticsOf(byCase: (number | null)[][], variant: number): CaseStatistics {
  const [first = [], scores = []] = [byCase[0], byCase[variant]];
  const known = scores.filter((score) => score !== null);
  return {
    score: spreadOf(known),
    interval: intervalOfMean(known),
    difference: variant === 0 ? null : differenceOf(first, scores),
  };
}

/** The greatest fall from the first variant's score comes first, and then the lowest score. `variant` looks only at that one. */
export function worstFirst(results: CaseResult[], variant?: number): CaseResult[] {
  const keyed = results.map((result) => {
    const [first = null, ...others] = result.scores;
    const looked = variant === undefined ? (others.length > 0 ? others : [first]) : [result.scores[variant] ?? null];
    const lowest = Math.min(...looked.filter((score) => score !== null));
    return { result, lowest, fall: first === null || lowest === Infinity ? 0 : change(first, lowest) };
  });
  const order = (a: number, b: number) => Number(a > b) - Number(a < b);
  return keyed
    .sort((a, b) => order(a.fall, b.fall) || order(a.lowest, b.lowest) || a.result.case - b.result.case)
    .map(({ result }) => result);
}
