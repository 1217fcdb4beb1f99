import type { ErrorInfo, NodeIdentity, Origin, TurnInput, TurnSignal } from "#core";

/** What a node, its compute processes and their threads say to each other. */

/** The socket between a node and a compute process, for `ToProcess` and `FromProcess`. */
export const CHANNEL_FD = 3;

/** A pipe for `Status`, one a line. It is written synchronously, so a line arrives even if the process then dies. */
export const STATUS_FD = 4;

/** Whose work a task is, as the fields of a log line. */
export type Author = { run: string; executor: string } | { job: string };

export interface TurnJob {
  origin: Origin;
  identity: NodeIdentity;
  input: TurnInput;
  version: number;
  /** The actor's committed state, packed. */
  saved: Uint8Array;
}

/** A call of a function that a module exports. Arguments and result cross by structured clone. */
export interface FunctionJob {
  /** One of this package's `#` names, or an absolute path. */
  module: string;
  name: string;
  args: unknown[];
}

export type FunctionOutcome = { value: unknown } | { error: ErrorInfo };

export type TurnCommand = TurnSignal | { type: "abort"; reason: ErrorInfo };

/** `turn` is an encoded `TurnJob`. */
export type Task = { type: "task"; author: Author } & ({ turn: Uint8Array } | { call: FunctionJob });

/** `bytes` is an encoded `TurnCommand`. */
export type ToProcess = Task | { type: "command"; bytes: Uint8Array };

export type Progress =
  /** `bytes` is an encoded `TurnOutput`. */
  | { type: "output"; bytes: Uint8Array }
  /** A function's module is loaded. Only the call counts against the time limit. */
  | { type: "started" };

export type FromProcess =
  | Progress
  | { type: "ended"; outcome: FunctionOutcome }
  | { type: "log"; line: string }
  /** Nothing caught this error. If its author is still at work, that task ends with it instead of a log line. */
  | { type: "uncaught"; error: ErrorInfo; author: Author | undefined; atWork: boolean };

export type Status =
  /** The thread runs what this finished task left behind; or, with no author, has stopped doing so. */
  { type: "leftover"; author?: Author } | { type: "out-of-memory" } | { type: "crashed"; reason: string };
