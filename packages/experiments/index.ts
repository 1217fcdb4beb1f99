export { worstFirst } from "./case-report.ts";
export type { Case } from "./cases/case.ts";
export { casesFromRuns, type CasesFromRunsOptions } from "./cases/from-runs.ts";
export { diffRuns, type RunDiff } from "./diff.ts";
export type { Interval, Spread } from "./statistics.ts";
export { sweep } from "./sweep.ts";
export type { SweepOptions } from "./sweep-options.ts";
export { listSweeps, type SweepPlan } from "./sweep-plan.ts";
export { readSweep, type SweepReport, type Variant } from "./sweep-report.ts";
