import type { CallTarget, Definition, Workflow } from "#core";

/** The child workflow that lies down `path` from `top`, unless the code has changed since. */
export function graphAt(top: Definition | undefined, path: readonly string[]): Workflow | undefined {
  let graph = top;
  for (const id of path) graph = graph?.kind === "workflow" ? graph.members.get(id) : undefined;
  return graph?.kind === "workflow" ? graph : undefined;
}

/** How the coordinator names a call's target that is in the caller's own graph or the run's. Any other is a guest. */
export function asMember(target: Definition, own: Workflow | undefined, root: Workflow): CallTarget | undefined {
  if (own?.members.get(target.id) === target) return { in: "own", id: target.id };
  return root.members.get(target.id) === target ? { in: "root", id: target.id } : undefined;
}
