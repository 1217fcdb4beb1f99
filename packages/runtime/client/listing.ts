import { checkOptions, type OptionRules, quote, type RunSummary, storageKey, TroupeError, wholeNumber } from "#core";
import type { Environment } from "../environment.ts";
import { FILTER_OPTIONS, type RunFilter } from "../index/filter.ts";
import type { RunCounts } from "../index/run-index.ts";

export interface CountOptions extends RunFilter {
  /** Keyed actors instead of runs. */
  actors?: boolean;
  /** Only the forks of the run with this id. */
  forkedFrom?: string;
}

export interface ListOptions extends CountOptions {
  limit?: number;
  /** The last id of the page before. Its summary serves too, even if that run has been erased since. */
  after?: string | Pick<RunSummary, "id" | "createdAt">;
}

const COUNT_OPTIONS: OptionRules<CountOptions> = { ...FILTER_OPTIONS, actors: "boolean", forkedFrom: "string" };
const LIST_OPTIONS: OptionRules<ListOptions> = { ...COUNT_OPTIONS, limit: wholeNumber(), after: ["string", "object"] };

async function startOfPage({ index }: Environment, after: NonNullable<ListOptions["after"]>) {
  if (typeof after === "object") {
    if (typeof after.id === "string" && Number.isFinite(after.createdAt)) return after;
    throw new TroupeError("INVALID_ARGUMENT", "after must be a run's id or its summary.");
  }
  const summary = await index.summaryOf(storageKey(after));
  if (summary) return summary;
  throw new TroupeError("UNKNOWN_RUN", `There is no run ${quote(after)}, after which the list could go on.`);
}

export async function listRuns(env: Environment, options: ListOptions): Promise<RunSummary[]> {
  checkOptions("runs()", options, LIST_OPTIONS);
  const after = options.after === undefined ? undefined : await startOfPage(env, options.after);
  const runs: RunSummary[] = [];
  for await (const run of env.index.find({ ...options, after })) if (runs.push(run) === options.limit) break;
  return runs;
}

export function countRuns({ index }: Environment, what: string, options: CountOptions): Promise<RunCounts> {
  checkOptions(what, options, COUNT_OPTIONS);
  return index.counts(options);
}
