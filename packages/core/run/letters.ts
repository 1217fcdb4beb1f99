import type { Entry } from "./entries.ts";
import { ROOT_SCOPE, shapeOfTask } from "./lookups.ts";
import type { Caller, Envelope, RunState, Task } from "./state.ts";
import type { Transition } from "./transition.ts";

/** What one run says to another. It stays in the outbox, and is posted again, until an entry says that it was posted. */
export function addLetter(step: Transition, envelope: Envelope): void {
  const { state } = step;
  state.outbox.set(++state.counts.letters, { ...envelope, entry: state.entries, at: step.at });
  step.effects.push({ type: "post" });
}

export function markPosted(step: Transition, { letters, commands = [] }: Extract<Entry, { type: "posted" }>): void {
  const { outbox, unanswered } = step.state;
  for (const letter of letters) outbox.delete(letter);
  for (const [actor, command] of commands) {
    const last = unanswered?.get(actor);
    if (last) last.command = command;
  }
  step.unsettled.add(ROOT_SCOPE);
}

/** A later attempt of the handler repeats the id, and so the message counts once, unless the actor failed on it. */
export function messageIdOf(state: RunState, task: Task, { key, index }: Caller): string {
  const renewals = [key, `${key}/${index}`].map((call) => task.log?.renewals?.get(call) ?? 0).join(".");
  return `${state.seeds.at(-1)?.seed}/${task.id}/${key}/${index}/${renewals}`;
}

/** Whether all that the task does is to hand its message to a keyed actor. */
export const isProxy = (state: RunState, task: Task): boolean =>
  task.outpost !== undefined || shapeOfTask(state, task).keyed === true;

/** The keyed actors whose replies the run is waiting for. */
export function* awaitedActors(state: RunState): Generator<{ task: Task; actor: string; message: string }> {
  for (const task of state.tasks.values()) {
    for (const wait of task.log?.waits.values() ?? []) {
      if (wait.kind !== "call") continue;
      for (const child of wait.children.values()) if ("actor" in child) yield { task, ...child };
    }
  }
}
