import { type Blobs, NO_LIMITS, pack, type Patch, replayPatches, type RunState } from "#core";
import { inflate } from "./large-values.ts";

/** Folds each actor's patches into one. It changes no actor's state, so the run may go on meanwhile. */
export async function compactActors(blobs: Blobs, state: RunState): Promise<void> {
  const actors = [...state.scopes.values()].flatMap((scope) => [...scope.actors.values()]);
  for (const actor of actors) {
    const folded = actor.patches.slice();
    if (folded.length < 2) continue;
    const whole: Patch = ["set", [], replayPatches(await inflate(blobs, folded))];
    actor.patches = [pack([whole], "checkpoint", NO_LIMITS), ...actor.patches.slice(folded.length)];
  }
}
