import { type ActorState, type Blobs, NO_LIMITS, pack, type Patch, replayPatches, type RunState } from "#core";
import { inflate } from "./large-values.ts";

/** A fresh copy of what the actor has committed. */
export async function stateOfActor(blobs: Blobs, { patches }: Pick<ActorState, "patches">): Promise<unknown> {
  return replayPatches(await inflate(blobs, patches.slice()));
}

/** Folds each actor's patches into one. It changes no actor's state, so the run may go on meanwhile. */
export async function compactActors(blobs: Blobs, state: RunState): Promise<void> {
  const actors = [...state.scopes.values()].flatMap((scope) => [...scope.actors.values()]);
  for (const actor of actors) {
    const {
      patches,
      patches: { length },
    } = actor;
    if (length < 2) continue;
    const whole: Patch = ["set", [], await stateOfActor(blobs, { patches })];
    // A migration replaces the list.
    if (actor.patches === patches) actor.patches = [pack([whole], "checkpoint", NO_LIMITS), ...patches.slice(length)];
  }
}
