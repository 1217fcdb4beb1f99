import { describeDifference, quote, type RunState, TroupeError, type Workflow } from "#core";

export function graphChanged(state: RunState, workflow: Workflow): TroupeError {
  const refused = state.unmovable.has(workflow.signature) ? "Migrating it failed, as its history says. " : "";
  return new TroupeError(
    "GRAPH_CHANGED",
    `Run ${quote(state.id)} was started with another graph: ${describeDifference(state.shape, workflow.shape)}. ` +
      `${refused}Resume it with the graph that it had, or start a new run.`,
  );
}
