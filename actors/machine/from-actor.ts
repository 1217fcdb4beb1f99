import type { ActorLogic, AnyActorLogic, AnyEventObject, Snapshot } from "xstate";
import { type Actor, type Definition, isDefinition, TroupeError } from "#core";

/** XState's snapshot of one call. It has its `input` until the call is stored, and its `key` from then on. */
export type CallSnapshot<Result = unknown> = Snapshot<Result> & { target: string; input?: unknown; key?: string };

/** It only shows how the call stands. The machine's executor makes the call, and tells it the outcome. */
export type CallLogic<In, Result> = ActorLogic<CallSnapshot<Result>, AnyEventObject, In>;

export const CALL_ENDED = "troupe.callEnded";

/** By a field, since the logic may come from another copy of Troupe. */
export const targetOf = (logic: AnyActorLogic | undefined): Definition | undefined =>
  (logic as { "~target"?: Definition } | undefined)?.["~target"];

/** XState logic that calls an executor, an agent or a workflow with its `input`. Leaving the state cancels the call. */
export function fromActor<In, Result>(target: Actor<In, Result>): CallLogic<In, Result> {
  if (!isDefinition(target)) {
    throw new TroupeError("INVALID_ARGUMENT", "fromActor() takes an executor, an agent or a built workflow.");
  }
  const logic: CallLogic<In, Result> = {
    getInitialSnapshot: (_, input) => ({
      status: "active",
      output: undefined,
      error: undefined,
      target: target.id,
      input,
    }),
    transition(snapshot, event) {
      if (snapshot.status !== "active") return snapshot;
      if (event.type === "xstate.stop") return { ...snapshot, status: "stopped" };
      if (event.type !== CALL_ENDED) return snapshot;
      if (event.error) return { ...snapshot, status: "error", error: event.error as unknown };
      return { ...snapshot, status: "done", output: event.output as Result };
    },
    start() {
      throw new TroupeError("INVALID_ARGUMENT", "fromActor() works only in a chart that machine() runs.");
    },
    getPersistedSnapshot: (snapshot) => snapshot,
    restoreSnapshot: (snapshot) => snapshot as CallSnapshot<Result>,
  };
  return Object.assign(logic, { "~target": target });
}
