import { invalid } from "#actors/common";
import {
  atLeast,
  checkName,
  checkOptions,
  isDefinition,
  omitRules,
  type OptionRules,
  quote,
  wholeNumber,
  type Workflow,
} from "#core";
import type { Host } from "#host";
import { FORK_OPTIONS, type ForkOptions } from "#runtime";
import type { Case } from "./cases/case.ts";
import type { Score } from "./scoring.ts";
import { checkPlan, settingsOf, type SweepPlan } from "./sweep-plan.ts";

/** `resumed` runs were there before. */
export interface SweepProgress {
  id: string;
  total: number;
  settled: number;
  resumed: number;
}

/** The options of a fork hold for each run. `at`, `set` and `workflow` are only for a sweep of one run. */
export interface SweepOptions extends Omit<ForkOptions, "id" | "breakAt" | "at"> {
  at?: number;
  /** For a sweep of a workflow: the data set, or the path of its file. */
  cases?: readonly Case[] | string;
  /** The values of each param. There is a variant for each combination. */
  vary?: SweepPlan["vary"];
  /** Runs for each variant and case. Default: 1. */
  repeat?: number;
  /** It is given each run that is done. Default, for cases that have `expected`: whether the output equals that. */
  score?: Score;
  /** Default: one that follows from the other options, so that the same sweep again resumes the first. */
  id?: string;
  /** Joins that default, for what the options cannot show, such as a digest of the code. */
  salt?: string;
  /** Has the runs that failed in an earlier call of this sweep go on from what failed. */
  retry?: boolean;
  /** How many runs are under way at once. Default: 32. */
  concurrency?: number;
  /** Told once the sweep is stored, and as each run comes to rest. */
  onProgress?: (progress: SweepProgress) => void;
  /** Stops the sweep from starting or scoring any more runs. It then throws the signal's reason. */
  signal?: AbortSignal;
}

const OPTIONS: OptionRules<Omit<SweepOptions, "options">> = {
  ...omitRules(FORK_OPTIONS, "breakAt"),
  cases: ["list", "string"],
  vary: "any",
  repeat: wholeNumber(),
  score: ["function", "string", "object"],
  salt: "string",
  retry: "boolean",
  concurrency: atLeast(1),
  onProgress: "function",
  signal: "object",
};

export function checkSweepOptions(host: Host, subject: string | Workflow, options: SweepOptions): void {
  const rules = { ...OPTIONS, options: host.runOptions };
  checkOptions("sweep()", options, rules);
  const { id, vary = {}, repeat = 1 } = options;
  checkPlan({ vary, repeat });
  for (const [name, values] of Object.entries(vary))
    for (const value of values) checkOptions("sweep()", settingsOf({}, { [name]: value }), rules);
  if (id !== undefined) checkName("A sweep's id", id);

  if (typeof subject === "string") {
    if (options.cases !== undefined) throw invalid("A sweep over cases takes a workflow, and not a run's id.");
    if (options.at === undefined) throw invalid("A sweep of a run needs at, the seq before which it is forked.");
    return;
  }
  if (!isDefinition(subject) || subject.kind !== "workflow")
    throw invalid("sweep() takes a run's id, or a built workflow.");
  if (options.cases === undefined) throw invalid("A sweep of a workflow needs cases.");
  const stray = (["at", "set", "workflow"] as const).find((name) => options[name] !== undefined);
  if (stray) throw invalid(`A sweep over cases begins at the start, and takes no ${quote(stray)}.`);
}
