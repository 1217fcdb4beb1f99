import { pathOf, type RunState, type Task, type Wait } from "./state.ts";

export type RunStatus = "running" | "waiting" | "paused" | "done" | "failed" | "cancelled";

/** What a list of runs shows. */
export interface RunSummary {
  id: string;
  workflow: string;
  status: RunStatus;
  /** Milliseconds since 1970. */
  createdAt: number;
  updatedAt: number;
}

/** Something other than a question that a run is waiting for. */
export interface Waiting {
  kind: "signal" | "timer";
  executor: string;
  path: string;
  /** The signal's name. */
  name?: string;
  /** When the timer fires or the wait times out. */
  until?: number;
}

export function statusOf(state: RunState): RunStatus {
  return state.ending?.status ?? (state.paused ? "paused" : state.counts.ready > 0 ? "running" : "waiting");
}

export function summarize(state: RunState): RunSummary {
  const { id, shape, createdAt, updatedAt } = state;
  return { id, workflow: shape.name, status: statusOf(state), createdAt, updatedAt };
}

/** Whether the run has ended, is paused, or waits for someone. */
export function isSettled(state: RunState, now: number): boolean {
  const status = statusOf(state);
  if (status !== "waiting") return status !== "running";
  // A deadline that has come is work to do, and may withdraw the very question.
  if ((state.deadlines[0]?.at ?? Infinity) <= now) return false;
  return state.questions.size > 0 || [...state.signals.values()].some(({ receivers }) => receivers.length > 0);
}

const awaitsSomeone = (wait: Wait) => wait.kind === "question" || wait.kind === "signal";

/** When a wait for someone ends by itself. A sleep that races it counts as its timeout. */
export function timeoutOf(task: Task, wait: Wait): { until?: number } {
  let until = wait.until ?? Infinity;
  for (const other of task.log?.waits.values() ?? [])
    if (other.kind === "sleep") until = Math.min(until, other.until ?? Infinity);
  return until < Infinity ? { until } : {};
}

/** Signals, and the timers that are no other wait's timeout. */
export function awaitedBy(state: RunState): Waiting[] {
  const about = (task: Task) => ({ executor: task.node, path: pathOf(state, task) });
  const awaited: Waiting[] = [];
  for (const task of state.tasks.values()) {
    if (task.retryAt !== undefined) awaited.push({ kind: "timer", ...about(task), until: task.retryAt });
    const waits = [...(task.log?.waits.values() ?? [])];
    const racing = waits.some(awaitsSomeone);
    for (const wait of waits) {
      if (wait.kind === "signal")
        awaited.push({ kind: "signal", ...about(task), name: wait.name, ...timeoutOf(task, wait) });
      else if (wait.kind === "backoff" || (wait.kind === "sleep" && !racing)) {
        awaited.push({ kind: "timer", ...about(task), until: wait.until });
      }
    }
  }
  for (const each of state.deadlines) {
    if (each.kind === "alarm") awaited.push({ kind: "timer", executor: each.node, path: each.node, until: each.at });
  }
  return awaited;
}
