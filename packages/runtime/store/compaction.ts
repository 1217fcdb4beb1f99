import {
  type ActorState,
  type Blobs,
  NO_LIMITS,
  pack,
  type Patch,
  type PatchLog,
  replayPatches,
  type RunState,
} from "#core";
import { hasBlobRefs, inflate } from "./large-values.ts";

const actorsIn = ({ scopes }: RunState): ActorState[] =>
  [...scopes.values()].flatMap(({ actors }) => [...actors.values()]);

/** The patches with large values that compacting would make needless, and that a trim may therefore free. */
export const freeablePatches = (state: RunState): PatchLog[] =>
  actorsIn(state).flatMap(({ patches }) => (patches.length > 1 && hasBlobRefs(patches) ? [patches] : []));

/** A fresh copy of what the actor has committed. */
export async function stateOfActor(blobs: Blobs, { patches }: Pick<ActorState, "patches">): Promise<unknown> {
  return replayPatches(await inflate(blobs, patches.slice()));
}

/** Folds each actor's patches into one. It changes no actor's state, so the run may go on meanwhile. */
export async function compactActors(blobs: Blobs, state: RunState): Promise<void> {
  for (const actor of actorsIn(state)) {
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
