import {
  actorOf,
  describePlace,
  hasFailedToMigrate,
  meets,
  pathOf,
  quote,
  type RunState,
  shapeOfTask,
  type Waiting,
} from "#core";
import type { NodeInfo } from "../cluster/peers.ts";
import { canMigrate } from "../owner/versions.ts";

/** The run's ready work, and its overdue waits, that no live node can take: one item for each executor. */
export function absentNodes(
  state: RunState,
  nodes: NodeInfo[],
  overdue: Pick<Waiting, "executor" | "path">[] = [],
): Waiting[] {
  const { shape, signature } = state;
  const hosts = nodes.filter(({ workflows, startedAt }) =>
    workflows.some(
      (each) =>
        each.signature === signature ||
        (each.name === shape.name && canMigrate(each, shape) && !hasFailedToMigrate(state, each.signature, startedAt)),
    ),
  );
  const code = `${quote(shape.name)}${shape.version === undefined ? "" : ` version ${shape.version}`}`;

  const absences = new Map<string, Waiting>();
  for (const task of state.tasks.values()) {
    if (task.phase !== "ready" || absences.has(task.node)) continue;
    const { place } = shapeOfTask(state, task);
    if (hosts.some((node) => meets(node, place) && !task.refusedBy?.includes(node.id))) continue;
    const wanted = task.refusedBy ? `with other code. ${actorOf(state, task)?.refusal ?? ""}` : `that hosts ${code}.`;
    const reason = `It waits for ${place ? describePlace(place) : "a node"} ${wanted}`;
    absences.set(task.node, {
      kind: "node",
      executor: task.node,
      path: pathOf(state, task),
      ...(place && { place }),
      reason,
    });
  }
  for (const { executor, path } of hosts.length === 0 ? overdue : []) {
    const reason = `It waits for a node that hosts ${code}.`;
    if (!absences.has(executor)) absences.set(executor, { kind: "node", executor, path, reason });
  }
  return [...absences.values()];
}
