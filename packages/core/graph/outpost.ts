import type { Executor } from "./executor.ts";
import { fixedPlace } from "./place.ts";

/**
 * A placed executor that is out of its run's reach, in another domain, works there as a keyed actor: its outpost.
 * `graph` is the name of the workflow that it is a member of, and empty for a guest.
 */
export const outpostId = (graph: string, executor: string): string => `${graph}:${executor}`;

/** Those who send to an outpost choose its key, and the place if that is a function, so they never ask for either. */
export const outpostOf = (graph: string, executor: Executor, key = "outpost"): Executor => {
  const id = outpostId(graph, executor.id);
  return { ...executor, id, spec: { ...executor.spec, id, key: () => key, place: fixedPlace(executor.spec.place) } };
};
