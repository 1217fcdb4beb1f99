export { diffRuns, type RunDiff } from "./diff.ts";
export { sweep, type SweepOptions } from "./sweep.ts";
export { listSweeps, type SweepPlan } from "./sweep-plan.ts";
export { readSweep, type Spread, type SweepReport, type Variant } from "./sweep-report.ts";
