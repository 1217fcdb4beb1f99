import { hasEnded, type RunStatus } from "#core";
import { statusIfAny } from "#host";
import type { Troupe } from "#runtime";
import { figuresOf, outcomeOf } from "./outcomes.ts";
import type { Spending } from "./spending.ts";
import type { SweepPlan } from "./sweep-plan.ts";

/** One run of a sweep. Its figures are `null` until it has ended, and if they are unknown. */
export interface SweepRun extends Spending {
  id: string;
  /** The number of its case, from 1. */
  case?: number;
  status: RunStatus | "unstarted";
  /** Set if only its figures are left. */
  pruned?: true;
  output?: unknown;
  /** Why it failed, or could not be scored. */
  error?: string;
  score: number | null;
  /** The scorer's. */
  reason?: string;
  ms: number | null;
}

/** A run, with what the sweep's totals and status need to know of it. */
export interface Reading {
  run: SweepRun;
  paid?: Spending;
  judging?: Spending;
  /** What it needs in order to go on, if it has begun and not ended. */
  needs?: "someone" | { nodeFor: string };
}

const UNKNOWN: Spending = { tokens: null, costUsd: null };

export const hasFailed = ({ status }: SweepRun): boolean => status === "failed" || status === "cancelled";

/** `scorer` is the key of the sweep's latest. The score of any other is left out, so that two are never mixed. */
export async function readRun(troupe: Troupe, plan: SweepPlan, id: string, scorer?: string): Promise<Reading> {
  const [result, outcome] = await Promise.all([statusIfAny(troupe.run(id)), outcomeOf(troupe, id)]);
  const status = result?.status ?? outcome.figures?.status ?? "unstarted";
  const isGone = result ? result.pruned === true : status !== "unstarted";
  const ended = result && hasEnded(status) ? result : undefined;
  const figures = isGone ? outcome.figures : ended && (await figuresOf(troupe, plan, ended, outcome.figures));
  const verdict = status === "done" && (outcome.by ?? scorer) === scorer ? outcome : {};
  const error = result?.error?.message ?? verdict.error;
  const run: SweepRun = {
    id,
    status,
    ...(isGone && { pruned: true }),
    ...(result && { output: result.output }),
    ...(error !== undefined && { error }),
    score: verdict.score ?? null,
    ...(verdict.reason !== undefined && { reason: verdict.reason }),
    tokens: figures?.tokens ?? null,
    costUsd: figures?.costUsd ?? null,
    ms: figures?.ms ?? null,
  };
  if (figures ?? isGone) return { run, paid: figures?.paid ?? UNKNOWN, judging: verdict.spent };
  if (!result) return { run };
  const asks = status === "paused" || result.waiting.some(({ kind }) => kind === "question" || kind === "signal");
  return { run, needs: asks ? "someone" : { nodeFor: result.workflow } };
}

const AT_ONCE = 16;

/** Like `Promise.all` over a `map`, with few enough under way for a store of thousands of runs. */
export async function readEach<Item, Result>(items: readonly Item[], read: (item: Item) => Promise<Result>) {
  const results: Result[] = [];
  for (let from = 0; from < items.length; from += AT_ONCE)
    results.push(...(await Promise.all(items.slice(from, from + AT_ONCE).map(read))));
  return results;
}
