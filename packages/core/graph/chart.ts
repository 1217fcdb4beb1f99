import type { ErrorInfo } from "../errors.ts";
import type { Context } from "./context.ts";
import type { Version } from "./shape.ts";

/** A statechart as data, for drawing. It is no part of a graph's signature. */
export interface ChartShape {
  version?: Version;
  /** The chart itself comes first, and each state comes before those inside it. */
  states: ChartState[];
  transitions: ChartTransition[];
}

export interface ChartState {
  /** The names that lead to it. */
  path: string[];
  type: "atomic" | "compound" | "parallel" | "final" | "history";
  /** Set if its parent begins in it. */
  initial?: true;
  invokes?: string[];
}

export interface ChartTransition {
  /** Positions in `states`. One that only runs actions has no `to`. */
  from: number;
  to: number[];
  /** What causes it, such as `start [isSafe]` or `after 5 s`. */
  label: string;
}

/** How one of a chart's background calls has ended. */
export interface EndedCall {
  key: string;
  error?: ErrorInfo;
}

/** What the kernel needs from an executor that runs a statechart. */
export interface ChartHooks {
  /** Absent for logic that has no states. */
  shape?: ChartShape;
  /** Gives `restore` the stored state as this code needs it. If it throws, the run stays with the code that it had. */
  accept(saved: unknown): unknown;
  /** The handler of a background call. It has no state, and runs beside the chart's messages. */
  call: (message: never, ctx: Context) => unknown;
  /** Takes the end of such a call, in turn with the messages. */
  callEnded(ended: EndedCall, result: unknown, ctx: Context): unknown;
}

/** What a chart's turn commits together with its state. */
export interface ChartReport<Value> {
  transitions: { name: string; reason: string; data: Value }[];
  /** Every background call that is wanted now. A new one has its `message`, and any that is not listed is cancelled. */
  calls: { key: string; message?: Value }[];
}
