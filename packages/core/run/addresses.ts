import type { Executor } from "../graph/executor.ts";
import type { GraphShape } from "../graph/shape.ts";
import { ensure } from "../maps.ts";
import { checkName, digest, quote } from "../names.ts";

export const ACTOR_PREFIX = "actor:";

/** A queue's name begins with this many characters that stand for its workflow's name. */
export const FAMILY_LENGTH = 11;

const families = new Map<string, string>();

export function familyOf(name: string): string {
  if (families.size > 1000) families.clear();
  return ensure(families, name, () => digest(name).slice(0, FAMILY_LENGTH));
}

/** The queues of workflows that are made from data, where a node that has no files looks for work. */
export const RECIPE_FAMILY = "from-recipe";

/** All versions of a keyed actor share one queue, since its callers cannot know which it has. */
export const actorQueue = (executor: string): string => familyOf(ACTOR_PREFIX + executor);

export const residentRunId = (workflow: string, node: string): string => `${workflow}@${node}`;

/**
 * A resident run has a queue of its own, which only its node takes from. Any other run's commands queue under its graph's
 * signature, and so reach only the nodes that can run it.
 */
export function queueOf(run: { shape: GraphShape; signature: string; residentOn?: string }): string {
  const { shape, signature, residentOn } = run;
  if (residentOn !== undefined) return familyOf(`${shape.name}\n${residentOn}`);
  return shape.keyed ? actorQueue(shape.name) : (shape.recipe ? RECIPE_FAMILY : familyOf(shape.name)) + signature;
}

export function actorRunId(executor: string, key: unknown): string {
  checkName(`The key for ${quote(executor)}`, key);
  const id = `${ACTOR_PREFIX}${executor.replace(/[%/]/g, encodeURIComponent)}/${key}`;
  checkName(`The key for ${quote(executor)}, together with that id,`, id);
  return id;
}

export const executorOfActor = (runId: string): string =>
  decodeURIComponent(runId.slice(ACTOR_PREFIX.length, runId.indexOf("/")));

export const actorFor = ({ id, spec }: Executor, message: unknown): string => actorRunId(id, spec.key?.(message));
