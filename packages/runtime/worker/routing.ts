import {
  type Action,
  andThen,
  describeError,
  type Eventual,
  type Executor,
  type Failed,
  mapInTurn,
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

function routeWrites({ executor, graph, guest }: Sender, writes: Writes | undefined): Eventual<unknown> {
  if (!writes?.sends) return undefined;
  const routed = mapInTurn(writes.sends, (send) => route(guest ? undefined : graph, executor.id, send));
  return andThen(routed, (sends) => (writes.sends = sends));
}

const needsUses = (caller: string, problem: string) =>
  new TroupeError(
    "INVALID_ARGUMENT",
    `${quote(caller)} ${problem}, so it must be in the graph: list it in its caller's uses.`,
  );

function routeAction(sender: Sender, action: Action): Eventual<unknown> {
  const { executor, graph } = sender;
  const target = action.type === "wait" && action.request.kind === "call" ? action.request.target : undefined;
  if (target?.in === "own" && !graph.members.has(target.id)) throw needsUses(executor.id, "calls from a thread");
  return action.type === "writes" ? routeWrites(sender, action.writes) : undefined;
}

function routeEnding(sender: Sender, report: Report): Eventual<unknown> {
  if (report.type !== "completed") return undefined;
  if (sender.guest && report.alarm) throw needsUses(sender.executor.id, "sets an alarm or a timer");
  if (sender.guest && report.chart?.calls.length) throw needsUses(sender.executor.id, "invokes fromActor()");
  return routeWrites(sender, report.writes);
}

function routeSuccess(sender: Sender, report: Report): Eventual<unknown> {
  if (!report.actions) return routeEnding(sender, report);
  const routed = mapInTurn(report.actions, (action) => routeAction(sender, action));
  return andThen(routed, () => routeEnding(sender, report));
}

/** Decides whether a failure is tried again, caught by an error edge, or left to fail its caller or run. */
async function settleFailure(sender: Sender, report: Failed): Promise<Failed> {
  const { executor, graph, guest, called, attempt, message } = sender;
  const retryInMs = report.error.retryable === false ? undefined : retryDelay(executor.spec.retry, attempt);
  if (retryInMs !== undefined) return { ...report, retryInMs };

  if (called || guest) return report;
  try {
    const caught = await routeFailure(graph, executor.id, report.error, message);
    return caught ? { ...report, caught } : report;
  } catch (error) {
    return { ...report, error: describeError(error) };
  }
}

/** Adds to a report the decisions that need the workflow's code. An edge condition that throws fails the sender. */
export function routeReport<R extends Report>(sender: Sender, report: R): Eventual<R | Failed> {
  const succeed = (): Eventual<R | Failed> => (report.type === "failed" ? settleFailure(sender, report) : report);
  const fail = (error: unknown) => {
    const actions = report.actions?.filter((action) => action.type !== "wait" && action.type !== "writes");
    return settleFailure(sender, { type: "failed", error: describeError(error), ...(actions && { actions }) });
  };
  try {
    const routing = routeSuccess(sender, report);
    return routing instanceof Promise ? routing.then(succeed, fail) : succeed();
  } catch (error) {
    return fail(error);
  }
}
