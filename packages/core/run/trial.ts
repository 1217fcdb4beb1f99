import type { Entry } from "./entries.ts";

/** The names of the params, and of the run's options, in which the variants of an experiment differ. */
export interface Varied {
  params: string[];
  options: string[];
}

/**
 * A trial is the first variant's run on one case of an experiment. It is treated as a fork is, and it notes how much
 * of its past has made no use of what is varied, so that the other variants can be forked from there.
 */
export interface Trial {
  varied: Varied;
  /** Whether it may call keyed actors, and drive devices. */
  actors?: true;
  devices?: true;
}

export interface TrialState {
  varied: Varied;
  /** The end of the past that every variant would have had: so many entries, the last event of these, and its time. */
  common: { entries: number; seq: number; at: number };
  /** Set once something that is varied may have been used. `common` then grows no more. */
  used?: true;
}

/** Only a handler can say that it has used nothing. A report that it did not make, such as a timeout, may hide a use. */
function mayUseVaried(entry: Entry): boolean {
  if (entry.type === "progress" || entry.type === "completed" || entry.type === "failed") return !entry.unvaried;
  // The handler then runs in another domain's run, which is given the params.
  return entry.type === "crossed";
}

/** Called before each entry of a run that has not ended, so the entry that ends it is never in the common past. */
export function followTrial(trial: TrialState, before: TrialState["common"], entry: Entry): void {
  if (trial.used || before.entries === 0) return;
  trial.common = before;
  if (mayUseVaried(entry)) trial.used = true;
}
