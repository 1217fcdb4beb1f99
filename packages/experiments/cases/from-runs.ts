import { checkOptions, ignoring, type OptionRules, type RunSummary, wholeNumber } from "#core";
import { FILTER_OPTIONS, type RunFilter, trials, type Troupe } from "#runtime";
import { readEach } from "../sweep-runs.ts";
import type { Case } from "./case.ts";

export interface CasesFromRunsOptions extends RunFilter {
  /** The most cases to give. */
  limit?: number;
}

const OPTIONS: OptionRules<CasesFromRunsOptions> = { ...FILTER_OPTIONS, limit: wholeNumber() };
const PAGE = 200;

/** Forks and the runs of sweeps are left out, since they would only repeat the inputs of other runs. */
async function caseOf(troupe: Troupe, { id, forkedFrom }: RunSummary): Promise<Case | undefined> {
  const service = troupe.service(trials);
  if (forkedFrom !== undefined || (await service.stateOf(id))) return undefined;
  const input = await service.inputOf(id);
  const { status, output, pruned } = await troupe.run(id).status();
  if (pruned) return undefined;
  return { id, input, ...(status === "done" && output !== undefined && { expected: output }) };
}

/** A case for each run that matches, the newest first: its id, its input and, if it is done, its output as `expected`. */
export async function casesFromRuns(troupe: Troupe, options: CasesFromRunsOptions = {}): Promise<Case[]> {
  checkOptions("casesFromRuns()", options, OPTIONS);
  const { limit = Infinity, ...filter } = options;
  const cases: Case[] = [];
  for (let after: RunSummary | undefined; cases.length < limit;) {
    const runs = await troupe.runs({ ...filter, after, limit: Math.min(PAGE, limit) });
    after = runs.at(-1);
    if (!after) break;
    // A run may be erased between the list and its reading.
    const found = await readEach(runs, (run) => caseOf(troupe, run).catch(ignoring("UNKNOWN_RUN")));
    cases.push(...found.filter((each) => each !== undefined));
  }
  return cases.slice(0, limit);
}
