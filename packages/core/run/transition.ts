import type { ErrorInfo } from "../errors.ts";
import type { Usage } from "../graph/context.ts";
import type { Packed } from "../values/codec.ts";
import type { Outcome } from "./entries.ts";
import { pathOf } from "./lookups.ts";
import type { Completion, RunState, Task, WaitRef } from "./state.ts";

/** What the run's owner must do once the entry is stored. */
export type Effect =
  | TaskEffect
  | { type: "ready"; task: number }
  /** The run has paused at a breakpoint. */
  | { type: "halt" }
  /** The outbox has a new letter. */
  | { type: "post" }
  /** For callers outside any run: a keyed actor has received the message, or with `outcome`, handled it. */
  | { type: "notice"; id: string; outcome?: Outcome; command?: string };

/** For the worker that holds the task. */
export type TaskEffect =
  | { type: "complete"; task: number; index: number; completion: Completion }
  | { type: "abort"; task: number }
  | { type: "interrupt"; task: number }
  /** Another message now waits for this task's actor. */
  | { type: "mail"; task: number };

export type EventType =
  | "run.started"
  | "run.forked"
  | "run.claimed"
  | "run.migrated"
  | "run.unmovable"
  | "run.paused"
  | "run.resumed"
  | "run.retried"
  | "run.restarted"
  | "run.done"
  | "run.failed"
  | "run.cancelled"
  | "executor.completed"
  | "executor.retrying"
  | "executor.failed"
  | "step.completed"
  | "step.retrying"
  | "step.failed"
  | "call.started"
  | "item.failed"
  | "machine.transition"
  | "sleep.started"
  | "sleep.ended"
  | "question.asked"
  | "question.reminder"
  | "question.answered"
  | "question.withdrawn"
  | "signal.awaited"
  | "signal.received"
  | "wait.timeout"
  | "message.received"
  | "message.interrupted"
  | "message.dropped"
  | "output"
  | "custom";

export interface EventFields<Value> {
  executor?: string;
  /** The calls that led to the executor, such as `pages[3]/fetch`. */
  path?: string;
  step?: string;
  /** The name of a custom event, a signal or a call's target. */
  name?: string;
  questionId?: string;
  /** The node that did the work. */
  node?: string;
  /** The input, result, output, question, answer or data that the event is about. */
  data?: Value;
  error?: ErrorInfo;
  /** What the step or the handler was charged. */
  usage?: Usage;
  reason?: string;
  until?: number;
}

export interface StoredEvent extends EventFields<Packed> {
  seq: number;
  type: EventType;
  at: number;
}

/** One entry being applied: the state that it changes, and what comes of that. */
export class Transition {
  readonly effects: Effect[] = [];
  /** Scopes that may have a join to fire or a round to end, or be finished. */
  readonly unsettled = new Set<number>();
  /** Calls that go on although one of their inputs has just failed. */
  readonly continuing: WaitRef[] = [];

  constructor(
    readonly state: RunState,
    readonly at: number,
    private readonly events: StoredEvent[] | undefined,
  ) {}

  /** Numbers an event, and builds it only if someone is reading the history. */
  event(type: EventType, task?: Task, fields?: EventFields<Packed>): void {
    const seq = ++this.state.seq;
    this.events?.push({
      seq,
      type,
      at: this.at,
      ...(task && { executor: task.node, path: pathOf(this.state, task) }),
      ...Object.fromEntries(Object.entries(fields ?? {}).filter(([, field]) => field !== undefined)),
    });
  }

  setPhase(task: Task, phase: Task["phase"]): void {
    task.changedAt = this.state.entries;
    if (task.phase === phase) return;
    this.state.counts.ready += Number(phase === "ready") - Number(task.phase === "ready");
    const begins = task.phase === "queued";
    task.phase = phase;
    if (phase !== "ready") return;
    if (begins && this.state.breakAt?.includes(task.node)) this.breakBefore(task);
    this.effects.push({ type: "ready", task: task.id });
  }

  breakBefore(task: Task): void {
    this.state.paused = true;
    this.event("run.paused", task, { data: task.message?.value, reason: "It reached a breakpoint." });
    this.effects.push({ type: "halt" });
  }
}
