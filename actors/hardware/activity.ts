import type { ProblemCounter } from "#actors/common";
import type { Logger } from "#core";

export type LineValue = boolean | number | string;

/** What went wrong on a line, counted since it was claimed. */
export type LineProblem =
  "lost" | "dropped" | "overlong" | "undecodable" | "expired" | "lapsed" | "abandoned" | "frozen";

/** What the parts of one claimed line report to. */
export interface Activity {
  readonly name: string;
  readonly log: Logger;
  readonly problems: ProblemCounter<LineProblem>;
  /** An output has been driven, or an input has changed. */
  changed(value: LineValue, cause: string): void;
  /** The line is out of reach for this reason, or back again. */
  health(error: string | undefined): void;
}
