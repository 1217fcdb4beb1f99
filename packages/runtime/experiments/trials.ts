import {
  type Params,
  quote,
  type RunState,
  service,
  storageKey,
  type Trial,
  type TrialState,
  TroupeError,
  type Workflow,
} from "#core";
import { type StartOptions, startRun } from "../client/creation.ts";
import type { Session } from "../client/session.ts";
import { requireRun } from "../store/run-store.ts";
import type { ForkOptions } from "./fork-options.ts";

/** What a sweep needs of the runtime beyond the public API. */
export interface Trials {
  start(workflow: Workflow, input: unknown, options: StartOptions, trial: Trial): Promise<void>;
  /** Gives nothing if the run is no trial, or is gone. */
  stateOf(id: string): Promise<(TrialState & { createdAt: number; ended: boolean }) | undefined>;
  /** Forks a trial at the end of its common past. */
  fork(id: string, common: TrialState["common"], options: Omit<ForkOptions, "at">): Promise<void>;
  inputOf(id: string): Promise<unknown>;
  settingsOf(id: string, kind: "params" | "options"): Promise<Params>;
}

export const trials = service<Trials>({
  name: "troupe.trials",
  create() {
    throw new TroupeError("INVALID_ARGUMENT", `A thread has no ${quote(this.name)}.`);
  },
});

export function trialsOf(session: Session): Trials {
  const load = async (id: string): Promise<RunState> =>
    requireRun((await session.env.store.load(storageKey(id))).state, id);
  return {
    start: async (workflow, input, options, trial) => void (await startRun(session, workflow, input, options, trial)),
    async stateOf(id) {
      const { state } = await session.env.store.load(storageKey(id));
      return state?.trial && { ...state.trial, createdAt: state.createdAt, ended: state.ending !== undefined };
    },
    async fork(id, { entries, seq }, options) {
      const { forkRun } = await import("./fork.ts");
      await forkRun(session, id, { ...options, at: seq + 1 }, entries);
    },
    inputOf: async (id) => session.env.store.valueOf((await load(id)).input),
    async settingsOf(id, kind) {
      const { [kind]: settings } = await load(id);
      return settings ? ((await session.env.store.valueOf(settings)) as Params) : {};
    },
  };
}
