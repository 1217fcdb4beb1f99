import { fromTransition } from "xstate";
import { fault, TroupeError } from "../errors.ts";
import { signatureOf } from "../graph/shape.ts";
import { quote } from "../names.ts";
import { openScope } from "./calls.ts";
import { endRun } from "./closing.ts";
import { takeDueDeadlines } from "./deadlines.ts";
import { settle } from "./delivery.ts";
import type { Command, Entry, Forked, Started } from "./entries.ts";
import { applyCompleted, applyFailed, applyProgress } from "./reports.ts";
import type { Deadline, RunState } from "./state.ts";
import { addTask, removeTask, setAlarm } from "./tasks.ts";
import { type Effect, type StoredEvent, Transition } from "./transition.ts";
import { answer, expireWait, remind, signal } from "./waits.ts";

/** A command is acknowledged moments after it is applied, so only the latest can be delivered again. */
const REMEMBERED_COMMANDS = 4096;

export interface Coordination {
  state: RunState;
  effects: Effect[];
}

/**
 * The coordinator's logic. The next state and its effects follow from the state and the entry alone: there is no
 * clock, I/O or user's code in here. It takes over the state that it is given, since a copy for each entry would make
 * a wide run quadratic. The entry's events are added to `events`.
 */
export function advance(previous: RunState | undefined, entry: Entry, events?: StoredEvent[]): Coordination {
  const state = previous ?? initialState(entry);
  const step = new Transition(state, entry.at, events);
  state.entries++;
  state.updatedAt = entry.at;
  if (!state.ending) apply(step, entry);

  for (const id of step.unsettled) {
    step.unsettled.delete(id);
    const scope = state.scopes.get(id);
    if (scope) settle(step, scope);
  }
  if (!state.ending && state.counts.tasks > state.shape.maxMessages) {
    const problem = `Workflow ${quote(state.shape.name)} passed its limit of ${state.shape.maxMessages} messages. If that is no endless cycle, raise maxMessages.`;
    endRun(step, { status: "failed", error: fault("MAX_MESSAGES", problem) });
  }
  return { state, effects: step.effects };
}

/** The coordinator as XState logic: its events are journal entries, and its input is the state read from the store. */
export const coordinatorLogic = fromTransition<Coordination, Entry, never, RunState>(
  ({ state }, entry) => advance(state, entry),
  ({ input }) => ({ state: input, effects: [] }),
);

function initialState(entry: Entry): RunState {
  if (entry.type !== "started") throw new TroupeError("STORE_CORRUPT", "A run's journal has lost its beginning.");
  const { id, shape, input, params, source, seed, at }: Started & Entry = entry;
  return {
    id,
    shape,
    signature: signatureOf(shape),
    input,
    params,
    source,
    seeds: [{ fromTask: 0, seed }],
    createdAt: at,
    updatedAt: at,
    entries: 0,
    seq: 0,
    epoch: 0,
    parkedAt: 0,
    commands: new Map(),
    signalKeys: new Set(),
    paused: false,
    counts: { scopes: 0, tasks: 0, questions: 0, ready: 0 },
    scopes: new Map(),
    tasks: new Map(),
    deadlines: [],
    questions: new Map(),
    signals: new Map(),
    outputs: [],
    usage: new Map(),
  };
}

function apply(step: Transition, entry: Entry): void {
  const { state } = step;
  if ("command" in entry) return obey(step, entry);
  if ("task" in entry) {
    const task = state.tasks.get(entry.task);
    if (!task) return;
    if (entry.type === "progress") return applyProgress(step, task, entry);
    if (entry.type === "completed") return applyCompleted(step, task, entry);
    if (entry.type === "failed") return applyFailed(step, task, entry);
    step.event("message.dropped", task, { data: task.message?.value, reason: "It expired before it was handled." });
    return removeTask(step, task);
  }

  switch (entry.type) {
    case "started":
      step.event("run.started", undefined, { name: entry.shape.name, data: entry.input });
      openScope(step, { path: [] }, entry.input);
      return;
    case "forked":
      return fork(step, entry);
    case "claimed":
      state.epoch++;
      state.owner = { node: entry.node, ticket: entry.ticket };
      if (!state.commands.has(entry.ticket)) remember(state, entry.ticket, true);
      return step.event("run.claimed", undefined, { node: entry.name });
    case "parked":
      state.parkedAt = state.entries;
      state.owner = undefined;
      return;
    case "elapsed":
      return elapse(step);
    default:
      throw new TroupeError(
        "STORE_CORRUPT",
        `A journal has an entry of the unknown type ${quote((entry as Entry).type)}.`,
      );
  }
}

function fork(step: Transition, { id, seed, params }: Forked): void {
  const { state } = step;
  state.forkedFrom = state.id;
  state.id = id;
  state.createdAt = step.at;
  state.params = params ?? state.params;
  state.seeds.push({ fromTask: state.counts.tasks + 1, seed });
  state.owner = undefined;
  state.paused = false;
  state.commands.clear();
  step.event("run.forked", undefined, { name: state.forkedFrom });
}

function obey(step: Transition, command: Command): void {
  const { state } = step;
  if (state.commands.has(command.command)) return;
  // An answer that comes after its timeout is late, even if no node was there to notice the time.
  elapse(step);

  let accepted = true;
  if (command.type === "answer") accepted = answer(step, command.question, command.value);
  else if (command.type === "signal") signal(step, command.name, command.value, command.key);
  else if (command.type === "cancel")
    endRun(step, { status: "cancelled", error: fault("CANCELLED", "The run was cancelled.") });
  else if (command.type !== "wake" && state.paused !== (command.type === "pause")) {
    state.paused = !state.paused;
    step.event(state.paused ? "run.paused" : "run.resumed");
  }

  remember(state, command.command, accepted);
}

function remember(state: RunState, command: string, accepted: boolean): void {
  state.commands.set(command, [state.entries, accepted]);
  if (state.commands.size > 2 * REMEMBERED_COMMANDS) {
    state.commands = new Map([...state.commands].slice(-REMEMBERED_COMMANDS));
  }
}

function elapse(step: Transition): void {
  for (const deadline of takeDueDeadlines(step.state, step.at)) reach(step, deadline);
}

function reach(step: Transition, deadline: Deadline): void {
  const { state } = step;
  if (deadline.kind === "alarm") {
    const scope = state.scopes.get(deadline.scope);
    if (!scope) return;
    setAlarm(state, scope, deadline.node, undefined);
    addTask(step, scope, { node: deadline.node, from: [] });
    return;
  }

  const task = state.tasks.get(deadline.task);
  if (!task) return;
  if (deadline.kind === "retry") {
    task.retryAt = undefined;
    return step.setPhase(task, "ready");
  }
  const wait = task.log?.waits.get(deadline.key);
  if (wait) (deadline.kind === "wait" ? expireWait : remind)(step, task, deadline.key, wait);
}
