import type { Change, Entry, RunState } from "#core";
import type { Limiters } from "../cluster/limiters.ts";
import type { Peers } from "../cluster/peers.ts";
import type { WorkerParts } from "../worker/run-work.ts";
import type { Slots } from "../worker/slots.ts";
import type { Dispatcher } from "./dispatcher.ts";
import type { Intake } from "./intake.ts";
import type { JournalWriter } from "./journal-writer.ts";
import type { Lingering } from "./lingering.ts";
import type { Quarantine } from "./quarantine.ts";

/** What a node lends to each run that it drives. */
export interface NodeParts extends WorkerParts {
  peers: Peers;
  limiters: Limiters;
  dispatcher: Dispatcher;
  intake: Intake;
  lingering: Lingering;
  slots: Slots;
  quarantine: Quarantine;
}

/** A run in its owner's hands. */
export interface OwnedRun {
  readonly key: string;
  /** Ahead of the store, by the entries that `writer` has yet to append. */
  readonly state: RunState;
  readonly writer: JournalWriter;
  /** False once it is parking for good, has ended or has been taken away. */
  readonly accepting: boolean;
  /** Applies a change now, and carries out its effects once it is stored. */
  submit(change: Change): void;
  /** The same, for a change that has its time already. `isPure` if it ends a `pure` task that ran here. */
  record(entry: Entry, isPure?: boolean): void;
  /** The time for the next entry. */
  now(): number;
  /** Says that the run may have come to rest. */
  review(): void;
}
