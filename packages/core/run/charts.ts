import type { ErrorInfo } from "../errors.ts";
import type { ChartReport } from "../graph/chart.ts";
import { type Packed, PACKED_UNDEFINED } from "../values/codec.ts";
import { addTask } from "./arrival.ts";
import { cancelTask } from "./closing.ts";
import { actorOf, addressOf, scopeOf } from "./lookups.ts";
import type { ActorState, Task } from "./state.ts";
import { removeTask } from "./tasks.ts";
import type { Transition } from "./transition.ts";

/**
 * A statechart must take events while it waits for a call, but a call's wait ends with its handler. So each such call is
 * made by a background task, which does not hold the actor, and whose end comes to the chart as a message.
 */

/** A chart has a state for each place that was chosen for it, and a call's end must come back to the same. */
const placeOf = ({ place }: Task) => place && { place };

export function syncCalls(step: Transition, task: Task, actor: ActorState, calls: ChartReport<Packed>["calls"]): void {
  const { state } = step;
  const wanted = new Set(calls.map(({ key }) => key));
  for (const [key, id] of actor.calls ?? []) {
    if (wanted.has(key)) continue;
    actor.calls?.delete(key);
    const background = state.tasks.get(id);
    if (background) cancelTask(step, background);
  }
  for (const { key, message } of calls) {
    if (!message) continue;
    const fields = { node: task.node, message: { value: message }, from: [], background: key, ...placeOf(task) };
    (actor.calls ??= new Map()).set(key, addTask(step, scopeOf(state, task.scope), fields).id);
  }
}

export function endCall(step: Transition, task: Task, key: string, end: { result?: Packed; error?: ErrorInfo }): void {
  const { result = PACKED_UNDEFINED, error } = end;
  const scope = scopeOf(step.state, task.scope);
  removeTask(step, task);
  scope.actors.get(addressOf(task).name)?.calls?.delete(key);
  const endedCall = { key, ...(error && { error }) };
  addTask(step, scope, { node: task.node, message: { value: result }, from: [], endedCall, ...placeOf(task) });
}

/** A worker's chart cannot take the stored state. The history says so once, however many messages meet that worker. */
export function noteRefusal(step: Transition, task: Task, { node, reason }: { node: string; reason: string }): void {
  task.refusedBy = [...(task.refusedBy ?? []), node];
  step.state.hasRefusals = true;
  step.state.relistedAt = step.state.entries;
  const actor = actorOf(step.state, task);
  if (!actor || actor.refusal === reason) return;
  actor.refusal = reason;
  step.event("run.unmovable", task, { reason });
}
