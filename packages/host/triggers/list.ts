import { type FiringsState, noFirings, type TriggerCounts } from "#actors";
import type { Troupe } from "#runtime";
import { hosts } from "../look-ups.ts";

export interface TriggerInfo extends TriggerCounts {
  workflow: string;
  id: string;
  /** Firings that wait for the busy run. */
  queued: number;
  /** The names of the live nodes that run it. */
  nodes: string[];
}

/** Each trigger has an executor of its own, so that only nodes that have that trigger are given its actor. */
export const actorIdOf = (workflow: string, trigger: string): string =>
  `trigger:${workflow.replace(/[%:]/g, encodeURIComponent)}:${trigger}`;

/** Every trigger that a node has ever run on this store, by workflow and id. */
export async function listTriggers(troupe: Troupe): Promise<TriggerInfo[]> {
  const [actors, nodes] = await Promise.all([troupe.runs({ actors: true }), troupe.nodes()]);
  const triggers: TriggerInfo[] = [];
  for (const { id: runId, workflow: actorId } of actors.sort((a, b) => (a.id < b.id ? -1 : 1))) {
    const [, workflow, id] = /^trigger:((?:[^%:]|%25|%3A)+):(.+)$/s.exec(actorId) ?? [];
    if (workflow === undefined || id === undefined) continue;
    const { counts, queue } = (await troupe.run(runId).state<FiringsState>()) ?? noFirings();
    triggers.push({
      workflow: decodeURIComponent(workflow),
      id,
      ...counts,
      queued: Object.keys(queue).length,
      nodes: nodes.filter((node) => hosts(node, actorId)).map(({ name }) => name),
    });
  }
  return triggers;
}
