import { type Budget, type Workflow, listOf, type OptionRules } from "#core";

export interface StatusOptions {
  /** Lists every wait, and the usage of each item, however many there are. */
  all?: boolean;
}

export interface HistoryOptions {
  from?: number;
  limit?: number;
}

export interface EventOptions {
  /** The first `seq` to give. Default: the beginning. */
  from?: number;
  /** Ends the stream early. */
  signal?: AbortSignal;
}

export interface ResumeOptions {
  breakAt?: readonly string[];
}

export interface SignalOptions {
  id?: string;
}

export const STATUS_OPTIONS: OptionRules<StatusOptions> = { all: "boolean" };
export const HISTORY_OPTIONS: OptionRules<HistoryOptions> = { from: "number", limit: "number" };
export const EVENT_OPTIONS: OptionRules<EventOptions> = { from: "number", signal: "object" };
export const RESUME_OPTIONS: OptionRules<ResumeOptions> = { breakAt: listOf("string") };
export const SIGNAL_OPTIONS: OptionRules<SignalOptions> = { id: "string" };

export interface InterruptOptions {
  /** The id that the message was sent with. It counts even if the message has not arrived yet. */
  id?: string;
}

export const INTERRUPT_OPTIONS: OptionRules<InterruptOptions> = { id: "string" };

export interface RetryOptions {
  /** New amounts for the run's budget. What it has spent so far still counts. */
  budget?: Budget;
  /** The code that goes on: the graph that the run had, or a version that can migrate it. */
  workflow?: Workflow;
  /** Embedded, leaves the work to another process. */
  detach?: boolean;
}

export const RETRY_RUN_OPTIONS: OptionRules<RetryOptions> = { budget: "object", workflow: "object", detach: "boolean" };
