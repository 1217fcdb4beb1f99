import {
  appliedCommand,
  type Budget,
  entryTime,
  quote,
  retriesNow,
  type RunState,
  statusOf,
  storageKey,
  TroupeError,
} from "#core";
import { addressed, newCommand } from "../cluster/commands.ts";
import { type Cursor, requireRun } from "../store/run-store.ts";
import type { Session } from "./session.ts";

function notFailed(state: RunState): TroupeError {
  const status = state.shape.keyed ? "a keyed actor, which goes on after a failed message" : statusOf(state);
  return new TroupeError("NOT_FAILED", `Run ${quote(state.id)} is ${status}. Only a failed run can be retried.`);
}

/** Gives the cursor of a failed run, with the work that it has put aside. It throws for any other run. */
export async function loadFailed({ env: { store } }: Session, id: string): Promise<Cursor & { state: RunState }> {
  const run = storageKey(id);
  const cursor = await store.load(run);
  const state = requireRun(cursor.state, id);
  if (state.pruned) throw new TroupeError("RUN_PRUNED", `Run ${quote(id)} has been pruned, and cannot be retried.`);
  if (state.ending?.status !== "failed") throw notFailed(state);
  if (state.failedWork) return { ...cursor, state };

  // Format 1 kept no work in a failed run's last checkpoint. Its journal has it, and every reader will need it.
  const whole = await store.load(run, { from: 1 });
  if (!whole.state?.failedWork) {
    const problem = `Run ${quote(id)} failed halfway through a handler's writes to shared state, and cannot go on from there. Fork it before that.`;
    throw new TroupeError("INVALID_ARGUMENT", problem);
  }
  await store.save(run, store.checkpointAt(whole, store.snapshot(whole.state)));
  return { ...whole, state: whole.state };
}

/** The command is queued first, so that a node stores the retry if this process dies before it has. */
export async function retryRun(
  { env: { backend, store, feed } }: Session,
  failed: Cursor & { state: RunState },
  budget: Budget | undefined,
): Promise<RunState> {
  const { id, seq } = failed.state;
  const run = storageKey(id);
  const command = newCommand({ type: "retry", seq, ...(budget && { budget }) });
  await backend.commands.post(addressed(failed.state, command));

  for (let cursor: Cursor = failed; ; cursor = await store.load(run)) {
    const state = requireRun(cursor.state, id);
    if (appliedCommand(state, command.command)?.[1]) return state;
    if (!retriesNow(state, command)) {
      if (state.pruned) throw new TroupeError("RUN_PRUNED", `Run ${quote(id)} has just been pruned.`);
      throw new TroupeError("NOT_FAILED", `Run ${quote(id)} has just been retried by someone else.`);
    }
    if (!(await store.tryAppend(run, cursor, { ...command, at: entryTime(state, backend.clock) }))) continue;
    feed.tellAll(run, { type: "status" });
    return state;
  }
}
