import { actorOf, describePlace, meets, pathOf, type RunState, shapeOfTask, type Waiting } from "#core";
import { describeCode, hasCodeFor, neededCodeOf } from "../cluster/code.ts";
import type { NodeInfo } from "../cluster/peers.ts";

/** The run's ready work, and its overdue waits, that no live node can take: one item for each executor. */
export function absentNodes(
  state: RunState,
  nodes: NodeInfo[],
  overdue: Pick<Waiting, "executor" | "path">[] = [],
): Waiting[] {
  const needed = { ...neededCodeOf(state), refusedBy: undefined };
  const isDriven = nodes.some((node) => hasCodeFor(node, needed));
  // Other nodes can do a resident run's placed work, but only its own can drive it.
  const hosts = isDriven ? nodes.filter((node) => hasCodeFor(node, { ...needed, residentOn: undefined })) : [];
  const home = state.residentOn === undefined ? undefined : { node: state.residentOn };
  const code = describeCode(needed);

  const absences = new Map<string, Waiting>();
  for (const task of state.tasks.values()) {
    if (task.phase !== "ready" || absences.has(task.node)) continue;
    const place = (isDriven ? undefined : home) ?? shapeOfTask(state, task).place;
    if (hosts.some((node) => meets(node, place ?? home) && !task.refusedBy?.includes(node.id))) continue;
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
    const reason = `It waits for ${home ? describePlace(home) : "a node"} that hosts ${code}.`;
    if (!absences.has(executor)) absences.set(executor, { kind: "node", executor, path, reason });
  }
  return [...absences.values()];
}
