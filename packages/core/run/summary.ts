import type { ErrorInfo } from "../errors.ts";
import type { Place } from "../graph/place.ts";
import type { Version } from "../graph/shape.ts";
import type { Tags } from "../graph/tags.ts";
import { awaitedActors } from "./letters.ts";
import { pathOf } from "./lookups.ts";
import type { RunState, Task, Wait } from "./state.ts";

export const RUN_STATUSES = ["running", "waiting", "paused", "done", "failed", "cancelled"] as const;

export type RunStatus = (typeof RUN_STATUSES)[number];

/** What a list of runs shows. */
export interface RunSummary {
  id: string;
  workflow: string;
  status: RunStatus;
  /** Milliseconds since 1970. */
  createdAt: number;
  updatedAt: number;
  version?: Version;
  /** Set on a keyed actor, whose `workflow` is its executor's id. */
  actor?: true;
  forkedFrom?: string;
  tags?: Tags;
  tenant?: string;
  priority?: number;
  /** Of a failed run. A list has only its code, its executor and the start of its message. */
  error?: ErrorInfo;
  /** When it is due to be removed. */
  expiresAt?: number;
  /** Set when only its tombstone is left. */
  pruned?: true;
  /** Set in a list if its journal cannot be read. Only its key in the store is then known, which is its id if that is plain. */
  damaged?: true;
}

/** Something other than a question that a run is waiting for. */
export interface Waiting {
  kind: "signal" | "timer" | "actor" | "node";
  executor: string;
  path: string;
  /** The signal's name, or the keyed actor's run. */
  name?: string;
  /** What an absent node must have, and the same as a sentence. */
  place?: Place;
  reason?: string;
  /** When the timer fires or the wait times out. */
  until?: number;
}

export function statusOf(state: RunState): RunStatus {
  return (
    state.ending?.status ??
    (state.paused ? "paused" : state.counts.ready + state.outbox.size > 0 ? "running" : "waiting")
  );
}

export const hasEnded = (status: string): boolean => ["done", "failed", "cancelled"].includes(status);

const LONGEST_LISTED_MESSAGE = 200;

function briefly({ name, code, message, executor }: ErrorInfo): ErrorInfo {
  const start = message.length > LONGEST_LISTED_MESSAGE ? `${message.slice(0, LONGEST_LISTED_MESSAGE)}…` : message;
  return { name, code, message: start.toWellFormed(), ...(executor !== undefined && { executor }) };
}

const TOMBSTONE_MS = 30 * 86_400_000;
/** A prune that is under way is left alone for this long. */
const PRUNING_MS = 60_000;

/** When the run is due to be erased; or, if a prune has only begun on it, to be finished with. */
export function expiryOf({
  shape: { retainMs },
  inbox,
  ending,
  updatedAt,
  pruned,
  prunedAt = updatedAt,
}: RunState): number | undefined {
  if (pruned) return prunedAt + (pruned === "swept" ? TOMBSTONE_MS : PRUNING_MS);
  if (retainMs === undefined || (inbox ? inbox.pending.size > 0 : !ending)) return undefined;
  return (inbox?.lastAt ?? updatedAt) + retainMs;
}

export function summarize(state: RunState): RunSummary {
  const { id, shape, createdAt, updatedAt, forkedFrom, pruned } = state;
  const summary: RunSummary = { id, workflow: shape.name, status: statusOf(state), createdAt, updatedAt };
  if (shape.version !== undefined) summary.version = shape.version;
  if (shape.keyed) summary.actor = true;
  if (forkedFrom !== undefined) summary.forkedFrom = forkedFrom;
  if (state.tags) summary.tags = { ...state.tags };
  if (state.tenant !== undefined) summary.tenant = state.tenant;
  if (state.priority) summary.priority = state.priority;
  if (state.ending?.status === "failed" && state.ending.error && !pruned) summary.error = briefly(state.ending.error);
  if (pruned) summary.pruned = true;
  const expiresAt = expiryOf(state);
  if (expiresAt !== undefined) summary.expiresAt = expiresAt;
  return summary;
}

/** Whether the run has ended, is paused, or waits for someone. */
export function isSettled(state: RunState, now: number): boolean {
  const status = statusOf(state);
  if (status !== "waiting") return status !== "running";
  // A deadline that has come is work to do, and may withdraw the very question.
  if ((state.deadlines[0]?.at ?? Infinity) <= now) return false;
  // A keyed actor with nothing to do waits for a message.
  if (state.shape.keyed && state.tasks.size === 0) return true;
  const hasQuestions = state.questions.size + (state.actorQuestions?.size ?? 0) > 0;
  if (!hasQuestions && ![...state.signals.values()].some(({ receivers }) => receivers.length > 0)) return false;
  // A keyed actor's reply comes by itself, and may lead to more questions.
  const asking = new Set(Array.from(state.actorQuestions?.values() ?? [], ({ message }) => message));
  for (const { message } of awaitedActors(state)) if (!asking.has(message)) return false;
  return true;
}

const awaitsSomeone = (wait: Wait) => wait.kind === "question" || wait.kind === "signal";

/** When a wait for someone ends by itself. A sleep that races it counts as its timeout. */
export function timeoutOf(task: Task, wait: Wait): { until?: number } {
  let until = wait.until ?? Infinity;
  for (const other of task.log?.waits.values() ?? [])
    if (other.kind === "sleep") until = Math.min(until, other.until ?? Infinity);
  return until < Infinity ? { until } : {};
}

/** Signals, keyed actors, and the timers that are no other wait's timeout. */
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
  for (const { task, actor } of awaitedActors(state)) awaited.push({ kind: "actor", ...about(task), name: actor });
  for (const each of state.deadlines) {
    if (each.kind === "alarm") awaited.push({ kind: "timer", executor: each.node, path: each.node, until: each.at });
  }
  return awaited;
}
