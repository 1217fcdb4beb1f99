import type { MessageDigest } from "#actors/mqtt";
import type { Params } from "#core";
import { QUEUE_LENGTH, type Reference } from "../../api/references.ts";
import { type DataType, toFloat, type Value } from "../../api/values.ts";

export interface Expression {
  expression: string;
  references: readonly Reference[];
  dataType: DataType;
}

/** Where a node's result goes. */
export interface OutputBinding {
  active: boolean;
  mode: "emit" | "assign";
  target?: Reference;
}

/** Stands for a large value, which lies in shared state so that it does not travel with every message. */
export interface LargeValueRef {
  shelved: true;
}

/** Something that starts a pass. */
export interface QueuedEvent {
  trigger: string;
  output?: Value;
  /** Only from a custom trigger: the node that it chose, and what it changes first. */
  to?: string;
  changes?: Change[];
  /** Stands for an MQTT message, and says whether its broker has sent it before. */
  receipt?: { id: string; repeated: boolean };
  /** Tells a retained MQTT message that the run has had already. */
  sighting?: MessageDigest;
}

export type Change = { set: Reference; value: Value } | { conversation: string[] };

/** What passes from node to node. One node runs at a time, so there is only ever one of these in a graph. */
export interface ScopeData {
  values: Record<string, Value | LargeValueRef>;
  conversation: string[];
  /** For each threshold that has seen a value, whether that was above it. */
  sides: Map<string, boolean>;
  /** Crossings, which join the queue when the pass ends; and how many more there was no room for. */
  raised: QueuedEvent[];
  overflow: number;
  /** How many function calls deep it is. */
  depth: number;
  /** The params of a fork that have been assigned to variables, so that each is assigned once. */
  tuned?: Params;
}

export interface Threshold {
  id: string;
  variable: Reference;
  threshold: number;
  deadband: number;
  direction: "rising" | "falling" | "both";
}

export const declared = (uid: string): Reference => ({ srcId: "declared", varId: uid });

export const isLargeValueRef = (value: Value | LargeValueRef): value is LargeValueRef =>
  typeof value === "object" && "shelved" in value;

export const emptyScope = (depth = 0): ScopeData => ({
  values: {},
  conversation: [],
  sides: new Map(),
  raised: [],
  overflow: 0,
  depth,
});

/** Shows a threshold a value. The first only sets its side. The format keeps its limits as 32-bit floats. */
export function observe(scope: ScopeData, watcher: Threshold, value: Value): void {
  const [level, threshold, deadband] = [toFloat(value), Math.fround(watcher.threshold), Math.fround(watcher.deadband)];
  const wasAbove = scope.sides.get(watcher.id);
  if (wasAbove === undefined) return void scope.sides.set(watcher.id, level > threshold);
  if (!(wasAbove ? level <= threshold - deadband : level > threshold + deadband)) return;

  scope.sides.set(watcher.id, !wasAbove);
  if (watcher.direction === (wasAbove ? "rising" : "falling")) return;
  if (scope.raised.length < QUEUE_LENGTH) scope.raised.push({ trigger: watcher.id, output: value });
  else scope.overflow++;
}
