import type { Cancel } from "../clock.ts";
import { TroupeError } from "../errors.ts";
import { quote } from "../names.ts";
import { service } from "./service.ts";

/** The run that a handler works for. It is plain data, and can be stored. */
export interface Requester {
  run: string;
  /** Set if the run may be in another domain. */
  domain?: string;
  /** Set if `run` is a keyed actor, which never ends: the message or alarm that it was handling. */
  task?: number;
  /** Set by the hub on work that it gives to a board, which shows it when it asks after the run. */
  seal?: [hub: string, code: string];
}

/** Tells whether a run has failed or been cancelled, on whichever node and in whichever domain. */
export interface RunWatcher {
  /** Throws if the run's store is out of reach. */
  hasFailed(requester: Requester): Promise<boolean>;
  /** Calls the listener once if it does, or has. It outlasts outages, and keeps no process alive. */
  onFailure(requester: Requester, listener: () => void): Cancel;
}

export const runWatcher = service<RunWatcher>({
  name: "troupe.runWatcher",
  create() {
    throw new TroupeError("INVALID_ARGUMENT", `A thread has no ${quote(this.name)}. Use it outside cpu executors.`);
  },
});
