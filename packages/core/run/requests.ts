import { applyDelta, type Delta, deltaOf } from "../values/delta.ts";
import type { Action, Entry } from "./entries.ts";
import { logOf, nameIn } from "./lookups.ts";
import type { LastRequest, RunState, Task } from "./state.ts";

/**
 * A step may store the request that it sent, such as a prompt. That is mostly the last one again, so the journal has
 * only the difference. The last ones are in the state, where forks, exports and a trimmed journal all find them.
 */

/** Two, so that a judge's calls do not displace those of the model that it judges. */
const STEPS_KEPT = 2;
const EXECUTORS_KEPT = 64;

/** The last requests of one task, and of any task of its executor, as one step after another changes them. */
export class LastRequests {
  own: LastRequest[];
  shared: LastRequest[];

  constructor(state: RunState, task: Task) {
    this.own = task.log?.requests ?? [];
    this.shared = state.requests?.get(task.node) ?? [];
  }

  /** The task's own come first, since others may be at work beside it. */
  baseFor(key: string): Uint8Array[] {
    const [all, name] = [[...this.own, ...this.shared], nameIn(key)];
    return (all.find(({ step }) => step === name) ?? all[0])?.pieces ?? [];
  }

  /** Takes a step's request, and gives it whole. */
  add(key: string, delta: Delta): Uint8Array[] {
    const latest = { step: nameIn(key), pieces: applyDelta(this.baseFor(key), delta) };
    const withLatest = (list: LastRequest[]) =>
      [latest, ...list.filter(({ step }) => step !== latest.step)].slice(0, STEPS_KEPT);
    [this.own, this.shared] = [withLatest(this.own), withLatest(this.shared)];
    return latest.pieces;
  }
}

export function rememberRequest(state: RunState, task: Task, key: string, delta: Delta): void {
  const last = new LastRequests(state, task);
  last.add(key, delta);
  logOf(task).requests = last.own;
  const byExecutor = (state.requests ??= new Map<string, LastRequest[]>());
  byExecutor.delete(task.node);
  byExecutor.set(task.node, last.shared);
  const [oldest] = byExecutor.keys();
  if (oldest !== undefined && byExecutor.size > EXECUTORS_KEPT) byExecutor.delete(oldest);
}

const hasRequest = (action: Action) => action.type === "step" && action.request !== undefined;

/** A worker reports each request whole, since only the owner knows the state that the entry is about to be applied to. */
export function withShortRequests(state: RunState, entry: Entry): Entry {
  const task = "actions" in entry && entry.actions?.some(hasRequest) && state.tasks.get(entry.task);
  if (!task) return entry;
  const last = new LastRequests(state, task);
  const actions = (entry.actions ?? []).map((action) => {
    if (action.type !== "step" || !action.request) return action;
    const request = deltaOf(Buffer.concat(last.baseFor(action.key)), action.request[0] as Uint8Array);
    last.add(action.key, request);
    return { ...action, request };
  });
  return { ...entry, actions };
}
