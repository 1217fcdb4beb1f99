import type { Change, RunState } from "#core";
import type { Links } from "../cluster/links.ts";
import type { Peers } from "../cluster/peers.ts";
import type { Environment } from "../environment.ts";
import type { Dispatcher } from "./dispatcher.ts";
import type { JournalWriter } from "./journal-writer.ts";

/** What a node lends to each run that it drives. */
export interface NodeParts {
  env: Environment;
  peers: Peers;
  links: Links;
  dispatcher: Dispatcher;
}

/** A run in its owner's hands. */
export interface OwnedRun {
  readonly key: string;
  /** Ahead of the store, by the entries that `writer` has yet to append. */
  readonly state: RunState;
  readonly writer: JournalWriter;
  /** Applies a change now, and carries out its effects once it is stored. */
  submit(change: Change): void;
  /** Says that the run may have come to rest. */
  review(): void;
}
