import { ensure } from "../maps.ts";
import { unpack } from "../values/codec.ts";
import { withdrawWait } from "./closing.ts";
import { noCommands } from "./commands.ts";
import type { Edit, Forked } from "./entries.ts";
import { dropFollower } from "./followers.ts";
import { newActor, scopeOf, waitOf } from "./lookups.ts";
import { recordAll } from "./reports.ts";
import type { RunState } from "./state.ts";
import type { Transition } from "./transition.ts";

function edit(state: RunState, change: Edit): void {
  const scope = scopeOf(state, change.scope);
  if ("key" in change) {
    scope.sharedChanges?.delete(change.key);
    return void scope.shared.set(change.key, unpack(change.operand));
  }
  const actor = ensure(scope.actors, change.actor, newActor);
  actor.patches = [...actor.patches, change.patches];
  actor.version++;
}

/** A read of shared state makes no event, so one that has led to nothing stored yet may as well see the edits. */
function forgetLastReads({ tasks }: RunState): void {
  for (const { log } of tasks.values()) {
    while (log?.waits.size === 0 && log.completions.at(-1)?.key.startsWith("get:")) log.completions.pop();
    if (log) log.lastReads = undefined;
  }
}

/** A keyed actor's reply would go to the original, so the handler makes such a call again. */
function recallLetters(step: Transition): void {
  for (const message of step.state.followers?.keys() ?? []) dropFollower(step, message);
  step.state.outbox.clear();
  step.state.unanswered = step.state.reservations = undefined;
  for (const task of step.state.tasks.values()) {
    for (const [key, wait] of task.log?.waits ?? []) {
      if (wait.kind !== "call" || wait.target.in !== "actor") continue;
      withdrawWait(step, task, key);
      step.setPhase(task, "ready");
    }
  }
}

/** A timeout has as long left as it had in the original. A sleep that is over by now stays over. */
function extendTimeouts(state: RunState, byMs: number): void {
  for (const deadline of state.deadlines) {
    const wait = deadline.kind === "wait" ? waitOf(state, deadline) : undefined;
    if (wait && wait.kind !== "sleep" && wait.kind !== "backoff") wait.until = deadline.at += byMs;
  }
  state.deadlines.sort((a, b) => a.at - b.at);
}

/** Makes the state that of a new run. `since` is the time of the last entry that it shares with the original. */
export function fork(step: Transition, forked: Forked, since: number): void {
  const { state } = step;
  const { id, seed, carried, params = state.params, options = state.options, source = state.source } = forked;
  const reporter = carried && state.tasks.get(carried.task);
  state.budget = forked.budget ?? state.budget;
  if (reporter) recordAll(step, reporter, carried);

  // Before the parent's own first entry, the state is still an earlier ancestor's, which is the one that format 1 named.
  const forkedFrom = forked.pinsParent ? forked.parent.id : state.id;
  Object.assign(state, { forkedFrom, id, params, options, source, createdAt: step.at });
  Object.assign(state, { crashes: 0, setAside: undefined, owner: undefined, paused: false, commands: noCommands() });
  state.pinsParent = forked.pinsParent;
  state.sparesActors = !forked.actors;
  state.sparesDevices = !forked.devices;
  state.breakAt = forked.breakAt;
  if (forked.tags) state.tags = { ...state.tags, ...forked.tags };
  state.tenant = forked.tenant ?? state.tenant;
  state.priority = forked.priority ?? state.priority;
  state.relistedAt = state.entries;
  state.seeds.push({ fromTask: state.counts.tasks + 1, seed });
  step.event("run.forked", undefined, { name: state.forkedFrom });
  const earlier = state.forkPoint?.changed ?? state.trial?.varied.params ?? [];
  const changed = [...new Set([...earlier, ...(forked.changed ?? [])])];
  delete state.trial;
  delete state.residentOn;
  state.forkPoint = { seq: state.seq, usage: new Map(state.usage), changed };

  for (const change of forked.edits ?? []) edit(state, change);
  if (forked.edits) forgetLastReads(state);
  recallLetters(step);
  state.abandoned = state.outposts = undefined;
  extendTimeouts(state, Math.max(step.at - since, 0));
  for (const task of state.tasks.values()) {
    if (task.phase === "ready" && !task.log && state.breakAt?.includes(task.node)) step.breakBefore(task);
  }
}
