import { signatureOf } from "../graph/shape.ts";
import { openScope } from "./calls.ts";
import type { Restarted } from "./entries.ts";
import { ROOT_SCOPE } from "./lookups.ts";
import type { Transition } from "./transition.ts";

/**
 * A resident run that has ended begins again under its own id, so that its history shows why. Its numbering goes on, and
 * so its steps get new keys.
 */
export function restart(step: Transition, { shape }: Restarted): void {
  const { state } = step;
  const { counts } = state;
  state.ending = state.failedWork = state.unfinished = state.lastLetters = state.reported = undefined;
  state.lastDropped = state.progress = state.usageByStep = state.retries = state.raisedBudget = undefined;
  Object.assign(state, { shape, signature: signatureOf(shape), outputs: [], usage: new Map(), crashes: 0 });
  state.unmovable.clear();
  state.migratedAfterEpoch = state.epoch;
  // As parking does, this retires the ticket under which the run ended.
  state.parkedAt = state.relistedAt = state.entries;
  step.event("run.restarted", undefined, { name: shape.name });

  const { scopes } = counts;
  Object.assign(counts, { scopes: ROOT_SCOPE, spared: counts.tasks });
  openScope(step, { path: [] }, state.input);
  counts.scopes = scopes;
}
