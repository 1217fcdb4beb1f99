/** A step of a data file that is skipped or fails still finishes as an executor. Its format says how to tell. */
export interface Outcomes {
  /** By the name of a custom event that the executor emits before it finishes. */
  events?: Record<string, "failed" | "skipped">;
  /** By what the run's shared state says of the executor. */
  inShared?(shared: Record<string, unknown>, executor: string): "failed" | "skipped" | undefined;
}
