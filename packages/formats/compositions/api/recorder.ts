export interface StepStarted {
  step_id: string;
  kind: string;
  input: unknown;
}

export interface StepCompleted extends StepStarted {
  output: unknown;
  /** Counts from 1. */
  attempt: number;
  error: string | null;
}

export interface BranchEvaluated {
  step_id: string;
  /** Empty if the predicate was false and there is no `else`. */
  taken: string;
}

export interface ParallelCompleted {
  step_id: string;
  /** In declared order. */
  branches: { id: string; status: "complete"; output: unknown }[];
}

/** Each hook is awaited. */
export interface CompositionRecorder {
  recordStepStarted?(event: StepStarted): unknown;
  recordStepCompleted?(event: StepCompleted): unknown;
  recordBranch?(event: BranchEvaluated): unknown;
  recordParallel?(event: ParallelCompleted): unknown;
}
