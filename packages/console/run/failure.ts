import type { Failure, Graph, RunEvent } from "#server/shapes";

/** Follows a failure back through a run's events, to where it began. */

const FAILURES = /^((step|executor|item|run)\.failed|wait\.timeout)$/;

export const withCauses = (error: Failure | undefined): Failure[] => (error ? [error, ...withCauses(error.cause)] : []);

const isWithin = (path: string | undefined, outer: string | undefined) =>
  outer === undefined || (path?.startsWith(outer) === true && /^($|[/[])/.test(path.slice(outer.length)));

/** The events before this one since its executor last began anew, oldest first. */
function leadingTo(events: RunEvent[], { seq, path }: RunEvent): RunEvent[] {
  const earlier = events.filter((event) => event.seq < seq);
  const begins = ({ type, path: own }: RunEvent) =>
    type === "run.retried" || (own === path && /^executor\.(completed|retrying)$/.test(type));
  return earlier.slice(earlier.findLastIndex(begins) + 1);
}

function causeOf(events: RunEvent[], failure: RunEvent): RunEvent | undefined {
  const { type, path, error } = failure;
  if (!error || !FAILURES.test(type) || type === "step.failed") return undefined;
  const earlier = leadingTo(events, failure);
  const failures = earlier.filter((event) => FAILURES.test(event.type) && isWithin(event.path, path));

  if (error.code === "ITEMS_FAILED" && type === "executor.failed") {
    // The first of all, so that a fork from there tries every failed item again.
    const items = new Set(failures.flatMap((event) => (event.type === "item.failed" ? event.path : [])));
    const itemOf = (inner = "") => inner.slice(0, inner.indexOf("]", path?.length) + 1);
    const first = failures.find((event) => items.has(itemOf(event.path)));
    if (first) return first;
  }
  const messages = withCauses(error).map(({ message }) => message);
  const cause = failures.findLast(({ error }) => error && messages.some((message) => message.includes(error.message)));
  if (cause) return cause;
  // A keyed actor fails in a run of its own, and this one has only the call.
  const blamed = withCauses(error).map(({ executor }) => executor);
  const call = earlier.findLast((event) => event.type === "call.started" && event.path === path);
  if (error.code !== "BUDGET_EXCEEDED") return call && blamed.includes(call.name) ? call : undefined;
  // No step fails for a budget. The one that went past it is stored at the same moment.
  return earlier.findLast(({ executor, usage, at }) => executor === error.executor && usage && at === failure.at);
}

/** The step, or else the executor, that this event's failure comes from. Any other event is its own origin. */
export function originOf(events: RunEvent[], event: RunEvent): RunEvent {
  const cause = causeOf(events, event);
  return cause ? originOf(events, cause) : event;
}

function pathInGraph({ nodes }: Graph, executor: string): string | undefined {
  if (nodes.some(({ id }) => id === executor)) return executor;
  const inner = nodes.map(({ graph }) => graph && pathInGraph(graph, executor));
  const index = inner.findIndex(Boolean);
  return index < 0 ? undefined : `${nodes[index]?.id}/${inner[index]}`;
}

/** Where a run's failure began, and the paths of the executors that it is blamed on. */
export function traceFailure(events: RunEvent[], graph: Graph, ending: RunEvent) {
  const [origin, executor] = [originOf(events, ending), ending.error?.executor];
  // An executor for which nothing was left of a budget may have no event at all.
  const last = events.findLast((event) => event.seq < ending.seq && event.path && event.executor === executor);
  const blamed = executor === undefined ? undefined : (last?.path ?? pathInGraph(graph, executor));
  return { origin, paths: [origin.path, blamed].filter((path) => path !== undefined) };
}
