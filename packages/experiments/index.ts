export { type Difference, diffRuns, type RunDiff } from "./diff.ts";
export { type Scorer, sweep, type SweepOptions } from "./sweep.ts";
export { listSweeps, type SweepPlan } from "./sweep-plan.ts";
export { readSweep, type Spread, type SweepReport, type SweepRun, type Variant } from "./sweep-report.ts";
