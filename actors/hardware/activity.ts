import { inspect } from "node:util";
import type { ProblemCounter } from "#actors/common";
import type { Logger } from "#core";

export type LineValue = boolean | number | string;

/** What went wrong on a line, counted since it was claimed. */
export type LineProblem =
  | "lost"
  | "dropped"
  | "overlong"
  | "undecodable"
  | "unanswered"
  | "late"
  | "expired"
  | "lapsed"
  | "abandoned"
  | "frozen";

export const hexOf = (bytes: Uint8Array): string => `0x${Buffer.from(bytes).toString("hex")}`;

/** How the list of devices shows a value of any type. */
export function toLineValue(value: unknown): LineValue {
  if (typeof value === "boolean" || typeof value === "string" || Number.isFinite(value)) return value as LineValue;
  return value instanceof Uint8Array ? hexOf(value) : inspect(value, { breakLength: Infinity, compact: true });
}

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
