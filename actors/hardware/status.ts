import { ProblemCounter } from "#actors/common";
import type { Logger } from "#core";
import { type Activity, type LineValue, type LineProblem } from "./activity.ts";
import type { DeviceGroup } from "./manifest.ts";
import { type LineSpec, nameOf } from "./specs.ts";

export interface LineStatus {
  /** Such as `header:17`. */
  name: string;
  /** Such as `gpioOut`, or the kind of a user's driver. */
  kind: string;
  owners: string[];
  value?: LineValue;
  /** Why it is out of reach, while it is. */
  error?: string;
  counts: Partial<Record<LineProblem, number>>;
}

export interface LineChange {
  /** Counts from 1 at each start of the node. */
  seq: number;
  at: number;
  name: string;
  value: LineValue;
  /** `start`, `restored`, `command`, `lapsed`, `abandoned`, `frozen` or `stop`; `edge` or `set`; `written` or `received`. */
  cause: string;
}

export interface DevicesStatus {
  simulated: boolean;
  devices: { group: DeviceGroup; name: string }[];
  lines: LineStatus[];
  /** The latest, oldest first. */
  changes: LineChange[];
}

const KEPT_CHANGES = 128;
const KEPT_TEXT = 256;

/** What has lately happened on a node's lines. */
export class Monitor {
  readonly changes: LineChange[] = [];
  readonly listeners = new Set<() => void>();
  #seq = 0;

  constructor(
    private readonly logger: () => Logger,
    private readonly onChange?: (change: LineChange) => void,
  ) {}

  touch(): void {
    for (const listener of this.listeners) listener();
  }

  record(name: string, whole: LineValue, cause: string): LineValue {
    const value = typeof whole === "string" ? whole.slice(0, KEPT_TEXT).toWellFormed() : whole;
    const change = { seq: ++this.#seq, at: Date.now(), name, value, cause };
    if (this.changes.push(change) > KEPT_CHANGES) this.changes.shift();
    this.touch();
    // Listeners run outside this call, so that an error in one is not taken for a failure of the device.
    if (this.onChange) queueMicrotask(() => this.onChange?.({ ...change }));
    return value;
  }

  follow(spec: LineSpec): { status: LineStatus; activity: Activity } {
    const name = nameOf(spec);
    const log = this.logger().child({ line: name });
    const problems = new ProblemCounter<LineProblem>(log, () => this.touch());
    const kind = spec.kind === "custom" ? spec.driver.kind : spec.kind;
    const status: LineStatus = { name, kind, owners: [], counts: problems.counts };
    const changed = (value: LineValue, cause: string) => {
      // A command that repeats the present value is not a change.
      if (cause !== "command" || value !== status.value) status.value = this.record(name, value, cause);
    };
    const health = (error: string | undefined) => {
      if (error === status.error) return;
      status.error = error;
      this.touch();
    };
    return { status, activity: { name, log, problems, changed, health } };
  }
}
