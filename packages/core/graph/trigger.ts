/** A source of events, each of which starts a run. */
export interface Trigger<Event = unknown> {
  readonly kind: "trigger";
  readonly id: string;
  /** Only for the compiler. */
  readonly "~event"?: Event;
}

export const OVERFLOWS = ["queue", "skip", "latest"] as const;

export interface TriggerOptions {
  /** What happens to a firing while an earlier one's run is busy. Without it, the runs go side by side. */
  overflow?: (typeof OVERFLOWS)[number];
}

export interface BoundTrigger extends TriggerOptions {
  source: Trigger;
}
