import {
  describeError,
  type Executor,
  type Failed,
  type Packed,
  quote,
  type Report,
  retryDelay,
  route,
  routeFailure,
  TroupeError,
  type Workflow,
  type Writes,
} from "#core";

export interface Sender {
  executor: Executor;
  /** The graph that the task runs in. */
  graph: Workflow;
  guest: boolean;
  called: boolean;
  attempt: number;
  message: Packed | undefined;
}

async function routeWrites({ executor, graph, guest }: Sender, { sends = [] }: Writes): Promise<void> {
  for (const [index, send] of sends.entries()) sends[index] = await route(guest ? undefined : graph, executor.id, send);
}

const needsUses = (caller: string, problem: string) =>
  new TroupeError(
    "INVALID_ARGUMENT",
    `${quote(caller)} ${problem}, so it must be in the graph: list it in its caller's uses.`,
  );

async function routeSuccess(sender: Sender, report: Report): Promise<void> {
  const { executor, graph, guest } = sender;
  for (const action of report.actions ?? []) {
    const target = action.type === "wait" && action.request.kind === "call" ? action.request.target : undefined;
    if (target?.in === "own" && !graph.members.has(target.id)) throw needsUses(executor.id, "calls from a thread");
    if (action.type === "writes") await routeWrites(sender, action.writes);
  }
  if (report.type !== "completed") return;
  if (guest && report.alarm) throw needsUses(executor.id, "sets an alarm or a timer");
  if (report.writes) await routeWrites(sender, report.writes);
}

/** Decides whether a failure is tried again, caught by an error edge, or left to fail its caller or run. */
async function settleFailure(sender: Sender, report: Failed): Promise<Failed> {
  const { executor, graph, guest, called, attempt, message } = sender;
  const retryInMs = report.error.retryable === false ? undefined : retryDelay(executor.spec.retry, attempt);
  if (retryInMs !== undefined) return { ...report, retryInMs };
  delete report.redo;
  if (called || guest) return report;
  try {
    const caught = await routeFailure(graph, executor.id, report.error, message);
    return caught ? { ...report, caught } : report;
  } catch (error) {
    return { ...report, error: describeError(error) };
  }
}

/** Adds to a report the decisions that need the workflow's code. An edge condition that throws fails the sender. */
export async function routeReport(sender: Sender, report: Report): Promise<Report> {
  try {
    await routeSuccess(sender, report);
  } catch (error) {
    const actions = report.actions?.filter((action) => action.type !== "wait" && action.type !== "writes");
    return settleFailure(sender, { type: "failed", error: describeError(error), ...(actions && { actions }) });
  }
  return report.type === "failed" ? settleFailure(sender, report) : report;
}
