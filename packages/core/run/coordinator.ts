import { fault, TroupeError } from "../errors.ts";
import { quote } from "../names.ts";
import { fromReducer, type Reducer } from "../reducer.ts";
import { unpack } from "../values/codec.ts";
import { addTask, applyPlace } from "./arrival.ts";
import { receiveGrant, receiveReservation } from "./actor-budgets.ts";
import { continueCalls, openScope } from "./calls.ts";
import { chargeOvertaken } from "./charges.ts";
import { noteRefusal } from "./charts.ts";
import { abandonCurrentMessage, abandonMessage, dropMessage, endRun, failScope } from "./closing.ts";
import { appliedCommand, isRepeated, rememberCommand, rememberPart } from "./commands.ts";
import { countCrash } from "./crashes.ts";
import { cross } from "./crossing.ts";
import { takeDueDeadlines } from "./deadlines.ts";
import { settle } from "./delivery.ts";
import type { Command, Entry, Forked } from "./entries.ts";
import { interruptGivenUp, receiveQuestionNews } from "./followers.ts";
import { fork } from "./fork.ts";
import { reviewReservations } from "./grants.ts";
import { spillOutcomes } from "./inbox.ts";
import { initialState, tombstone } from "./initial-state.ts";
import { interrupt } from "./interrupts.ts";
import { SUPERSEDED } from "./latest.ts";
import { markPosted } from "./letters.ts";
import { ROOT_SCOPE, scopeOf } from "./lookups.ts";
import { migrate } from "./migration.ts";
import { messagesIn, receiveMessage } from "./receiving.ts";
import { receiveReply } from "./replies.ts";
import { restart } from "./restart.ts";
import { applyCompleted, applyFailed, applyProgress } from "./reports.ts";
import { applyToFailed, reopen } from "./retry.ts";
import type { Deadline, RunState } from "./state.ts";
import { setAlarm } from "./tasks.ts";
import { type Effect, type StoredEvent, Transition } from "./transition.ts";
import { followTrial } from "./trial.ts";
import { answer, expireWait, remind, signal } from "./waits.ts";

export interface Coordination {
  state: RunState;
  effects: Effect[];
  /** The last entry's, if they are wanted. */
  events?: StoredEvent[];
}

/**
 * The coordinator's logic. The next state and its effects follow from the state and the entry alone: there is no
 * clock, I/O or user's code in here. It takes over the state that it is given, since a copy for each entry would make
 * a wide run quadratic. The entry's events are added to `events`.
 */
export function advance(previous: RunState | undefined, entry: Entry, events?: StoredEvent[]): Coordination {
  if (entry.type === "pruned") return { state: tombstone(entry), effects: [] };
  if (entry.type === "restored") return { state: unpack(entry.state) as RunState, effects: [] };
  const state = previous ?? initialState(entry);
  const step = new Transition(state, entry.at, events);
  if (state.trial && !state.ending)
    followTrial(state.trial, { entries: state.entries, seq: state.seq, at: state.updatedAt }, entry);
  state.entries++;
  if (entry.type === "overtaken") chargeOvertaken(step, entry);
  else if (!state.ending) apply(step, entry);
  else if (entry.type === "restarted") restart(step, entry);
  else if (entry.type === "forked" && state.failedWork) forkFailed(step, entry);
  else applyToFailed(step, entry);
  state.updatedAt = entry.at;

  do {
    continueCalls(step);
    for (const id of step.unsettled) {
      step.unsettled.delete(id);
      const scope = state.scopes.get(id);
      if (scope) settle(step, scope);
    }
    if (state.reservations?.waiting.size) reviewReservations(step);
  } while (step.unsettled.size + step.continuing.length > 0);
  if (state.givenUp?.size) interruptGivenUp(step);
  // A retried run takes its limit from today's code, which the next claim brings.
  const awaitsCode = state.retries !== undefined && !state.owner;
  if (!state.ending && !awaitsCode && state.counts.tasks - state.counts.spared > state.shape.maxMessages) {
    const problem = `Workflow ${quote(state.shape.name)} passed its limit of ${state.shape.maxMessages} messages. If that is no endless cycle, raise maxMessages.`;
    failScope(step, scopeOf(state, ROOT_SCOPE), fault("MAX_MESSAGES", problem));
  }
  return { state, effects: step.effects, events };
}

/** The coordinator as XState logic: its events are journal entries, and its input is the state read from the store. */
export const coordinatorLogic: Reducer<Coordination, Entry> = fromReducer(({ state, events }, entry) =>
  advance(state, entry, events && []),
);

function apply(step: Transition, entry: Exclude<Entry, { type: "pruned" | "restored" | "overtaken" }>): void {
  const { state } = step;
  if ("command" in entry) return obey(step, entry);
  if ("task" in entry) {
    const task = state.tasks.get(entry.task);
    if (!task) return;
    if (entry.type === "progress") return applyProgress(step, task, entry);
    if (entry.type === "deadlocked") return abandonMessage(step, task, entry.error);
    if (entry.type === "refused") return noteRefusal(step, task, entry);
    if (entry.type === "crossed") return cross(step, task, entry.domain);
    if (entry.type === "keyed") {
      Object.assign(task, { limitKeys: entry.keys, changedAt: state.entries });
      return entry.place && applyPlace(step, task, entry.place);
    }
    state.crashes = 0;
    if (entry.type === "completed") return applyCompleted(step, task, entry);
    if (entry.type === "failed") return applyFailed(step, task, entry);
    return dropMessage(
      step,
      task,
      task.superseded ? SUPERSEDED : fault("EXPIRED", "It expired before it was handled."),
    );
  }

  switch (entry.type) {
    case "started":
      step.event("run.started", undefined, { name: entry.shape.name, data: entry.input });
      openScope(step, { path: [] }, entry.input);
      return;
    case "forked":
      return fork(step, entry, state.updatedAt);
    case "claimed":
      return claim(step, entry);
    case "left":
      if (state.owner) state.owner.left = true;
      return;
    case "lost":
      return countCrash(step);
    case "posted":
      return markPosted(step, entry);
    case "receipts":
      for (const id of entry.messages) state.inbox?.named?.delete(id);
      for (const id of entry.signals) state.signalKeys.delete(id);
      state.hasReceipts = true;
      return;
    case "spilled":
      return spillOutcomes(state, entry);
    case "quarantined":
    case "isolated":
      state.quarantined = entry.type === "quarantined";
      return;
    case "migrated":
      return migrate(step, entry);
    case "unmovable":
      state.unmovable.set(entry.signature, step.at);
      state.relistedAt = state.entries;
      return step.event("run.unmovable", undefined, { reason: entry.reason });
    case "reshaped":
      state.shape = entry.shape;
      state.relistedAt = state.entries;
      return;
    case "parked":
      state.parkedAt = state.entries;
      state.owner = undefined;
      return;
    case "restarted":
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

/** A fork from just after a failure tries again what failed. */
function forkFailed(step: Transition, forked: Forked): void {
  reopen(step, forked.budget);
  fork(step, forked, step.at);
}

function claim(step: Transition, claimed: Extract<Entry, { type: "claimed" }>): void {
  const { node, name, ticket, deferred, format } = claimed;
  const { state } = step;
  const { owner } = state;
  state.epoch++;
  state.owner = { node, ticket };
  state.format = format;
  if (!deferred && !appliedCommand(state, ticket)) rememberCommand(state, ticket, true, false);
  step.event("run.claimed", undefined, { node: name });
  if (owner && !owner.left && owner.node !== node) countCrash(step);
}

function obey(step: Transition, command: Command): void {
  const { state } = step;
  if (isRepeated(state, command)) return;
  // An answer that comes after its timeout is late, even if no node was there to notice the time.
  elapse(step);

  const accepted = carryOut(step, command) ?? true;
  if (command.part) rememberPart(state, command.command, command.part, accepted);
  else rememberCommand(state, command.command, accepted, command.byClient ?? false);
}

/** Gives false if the command had no effect that its sender needs. */
function carryOut(step: Transition, command: Command): boolean | void {
  const { state } = step;
  switch (command.type) {
    case "answer":
      return answer(step, command.question, command.value);
    case "signal":
      return signal(step, command.name, command.value, command.key);
    case "message":
      for (const message of messagesIn(command)) receiveMessage(step, message, command.command);
      return;
    case "interrupt":
      return interrupt(step, command.message);
    case "question":
      return receiveQuestionNews(step, command);
    case "reply":
      return receiveReply(step, command);
    case "reserve":
      return receiveReservation(step, command);
    case "reserved":
      return receiveGrant(step, command);
    case "cancel":
      if (state.shape.keyed) return abandonCurrentMessage(step, fault("CANCELLED", "The message was cancelled."));
      return endRun(step, { status: "cancelled", error: fault("CANCELLED", "The run was cancelled.") });
    case "pause":
      if (!state.paused) step.event("run.paused");
      state.paused = true;
      return;
    case "resume":
      if (state.paused) step.event("run.resumed");
      Object.assign(state, {
        paused: false,
        crashes: 0,
        setAside: undefined,
        breakAt: command.breakAt ?? state.breakAt,
      });
      return;
    case "retry":
      return false;
    case "erase":
    case "wake":
      return;
  }
}

function elapse(step: Transition): void {
  for (const deadline of takeDueDeadlines(step.state, step.at)) reach(step, deadline);
}

function reach(step: Transition, deadline: Deadline): void {
  const { state } = step;
  if (deadline.kind === "alarm") {
    const scope = state.scopes.get(deadline.scope);
    const actor = scope?.actors.get(deadline.node);
    if (!scope || !actor) return;
    const { member = deadline.node, place } = actor;
    setAlarm(state, scope, deadline.node, undefined);
    actor.rung = addTask(step, scope, { node: member, from: [], ...(place && { place }) }).id;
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
