import type { ErrorInfo } from "../errors.ts";
import type { Budget } from "../graph/context.ts";
import type { Place } from "../graph/limits.ts";
import type { GraphShape } from "../graph/shape.ts";
import type { Queue } from "../queue.ts";
import type { PatchLog } from "../state/patch.ts";
import type { Packed } from "../values/codec.ts";
import type { CommandMemory } from "./commands.ts";
import type { ActorMessage, Outcome, Request, WaitRequest, Writes } from "./entries.ts";

/** The whole graph's state, as plain data. A checkpoint is exactly this. */
export interface RunState {
  id: string;
  shape: GraphShape;
  signature: string;
  input: Packed;
  params: Packed;
  options?: Packed;
  budget?: Budget;
  source?: Packed;
  /** One for each fork in the run's lineage, so that a task keeps the random numbers that it began with. */
  seeds: { fromTask: number; seed: string }[];
  forkedFrom?: string;
  /** The event `run.forked`, what had been used by then, and the params that this and earlier forks were given. */
  forkPoint?: { seq: number; usage: Amounts; changed?: string[] };
  /** Set in a fork that may not call keyed actors, or drive devices. */
  sparesActors?: boolean;
  sparesDevices?: boolean;
  /** The run pauses before any of these executors takes a message. */
  breakAt?: string[];
  /** Invocations from this epoch or before run the code of an earlier graph. */
  migratedAfterEpoch: number;
  /** The signatures that have failed to migrate the run, and when. */
  unmovable: Map<string, number>;
  createdAt: number;
  updatedAt: number;
  /** How many entries have been applied, and how many events they made. */
  entries: number;
  seq: number;

  epoch: number;
  owner?: { node: string; ticket: string; left?: true };
  /** Nodes that have died on the run since it last stored a result. */
  crashes: number;
  crashedAt?: number;
  setAside?: ErrorInfo;
  pruned?: "sweeping" | "swept";
  /** The entry that last parked the run. It retires every command before it. */
  parkedAt: number;
  commands: CommandMemory;
  signalKeys: Set<string>;
  paused: boolean;
  ending?: { status: "done" | "failed" | "cancelled"; error?: ErrorInfo };

  /** `spared` tasks do not count toward `maxMessages`. */
  counts: { scopes: number; tasks: number; spared: number; questions: number; letters: number; ready: number };
  scopes: Map<number, Scope>;
  tasks: Map<number, Task>;
  /** Soonest first. */
  deadlines: Deadline[];
  questions: Map<string, WaitRef>;
  signals: Map<string, { early: Queue<Packed>; receivers: WaitRef[] }>;
  outputs: Packed[];
  usage: Amounts;
  /** By the path of the executor that was charged. */
  usageByStep?: Map<string, Amounts>;
  /** What the shape's `reports` name, kept when the run ends. */
  reported?: Map<string, unknown>;
  outbox: Map<number, Letter>;
  /** Only a keyed actor has one. */
  inbox?: Inbox;
}

export type Amounts = Map<string, number>;

export interface Envelope {
  run: string;
  queue: string;
  request: Request;
  /** If its receiver may be in another domain: which one, or what a node there must meet. */
  domain?: string;
  place?: Place;
  /** When its sender stops waiting, and no longer wants it to arrive. */
  until?: number;
}

export interface Letter extends Envelope {
  /** The entry that wrote it, and when. */
  entry: number;
  at: number;
}

export interface Inbox {
  pending: Set<string>;
  /** The latest messages' ids, with the time that each was handled. */
  handled: Map<string, number>;
  outcomes: Map<string, Outcome>;
  finished: number;
  /** A message that was handled by this time may have been forgotten. */
  forgottenUntil: number;
  /** For each other domain's outbox, the position of the last message from it. */
  relayed?: Map<string, number>;
}

export interface WaitRef {
  task: number;
  key: string;
}

/** The call that waits for a task or a scope, and which of its inputs this is. */
export interface Caller extends WaitRef {
  index: number;
}

/** Where a graph's code is: down `path` from the run's workflow, or from the guest that the call `host` brought in. */
export interface CodeRef {
  host?: WaitRef;
  path: string[];
}

/** One running instance of a graph: the run's own, or a child workflow's. */
export interface Scope {
  id: number;
  code: CodeRef;
  caller?: Caller;
  tasks: Set<number>;
  /** For each node, its unfinished tasks and its alarm. */
  busy: Map<string, number>;
  actors: Map<string, ActorState>;
  /** Half-filled joins: for each, one queue a source. */
  joins: Map<number, Queue<Message>[]>;
  /** The scope whose shared state this one uses. */
  sharesWith: number;
  shared: Map<string, unknown>;
  outputs: Packed[];
  /** Counted only if its graph has a budget. */
  spent?: Amounts;
  /** In supersteps, what this round has produced. */
  held: { order: number[]; node: string; writes: Writes }[];
}

export interface ActorState {
  version: number;
  patches: PatchLog;
  /** The task whose turn it is. */
  holder?: number;
  mailbox: Queue<number>;
  alarm?: number;
  /** The task of an alarm that has rung. */
  rung?: number;
  /** Its state is with its outpost. */
  abroad?: true;
}

export interface Message {
  value: Packed;
  expiresAt?: number;
}

/** One message, from its delivery to the end of its handling. */
export interface Task {
  id: number;
  scope: number;
  node: string;
  /** Absent when the task is an alarm. */
  message?: Message;
  from: string[];
  /** When its message was first stored, in whichever run. */
  sentAt?: number;
  caller?: Caller;
  /** Set on a message to a keyed actor. What its handler sends and outputs is gathered for the reply. */
  delivery?: Pick<ActorMessage, "id" | "replyTo" | "terms" | "origin"> & {
    sends: Packed[];
    outputs: Packed[];
    spent?: Amounts;
  };
  /** Set when the executor is no member of the graph, and its code comes from its caller. */
  guest?: true;
  /** Set once its message has gone to this outpost. All that is left to do here is to pass on the reply. */
  outpost?: { graph: string; key: string };
  attempt: number;
  /** `queued` is behind another task of its actor; `blocked` is in a wait; `backoff` is between attempts. */
  phase: "queued" | "ready" | "blocked" | "backoff";
  retryAt?: number;
  /** The entry that last changed it. */
  changedAt: number;
  log?: TaskLog;
}

/** What a handler needs in order to start again from its top. */
export interface TaskLog {
  completions: Completion[];
  waits: Map<string, Wait>;
  /** How many waits it has opened. */
  opened: number;
  /** How many of this attempt's writes are committed; and marks of those, and of earlier attempts'. */
  written: number;
  marks: string[];
  earlierWrites: string[];
  clock: number[];
  emitted: number;
  /** The last attempt that has reported anything. */
  started?: number;
  /** Who reported last, and how often, so that a repeated report is recognised. */
  lease: number;
  reports: number;
  node?: string;
  /** How often a call, or one input of it, has become another: that gives it a new idempotency key or message id. */
  renewals?: Map<string, number>;
  /** The results that unfinished calls had by then, for the next attempt. */
  partial?: Map<string, CallWait["results"]>;
}

export interface Completion {
  key: string;
  value?: Packed;
  error?: ErrorInfo;
  /** The step has failed this often, and may try again. */
  failures?: number;
  /** For a read of shared state: how many of the handler's own writes it shows. */
  written?: number;
  /** Replay need not ask for it: it comes from an earlier attempt, or from inside a step. */
  spare?: true;
}

export type Child = { task: number } | { scope: number } | { actor: string; message: string };

export type CallWait = Extract<WaitRequest, { kind: "call" }> & {
  order: number;
  started: number;
  /** By the index of the input, for those that have finished. */
  results: Map<number, Packed>;
  /** What works on each input. */
  children: Map<number, Child>;
};

export type Wait = { until?: number } & (
  | Extract<WaitRequest, { kind: "sleep" | "signal" }>
  | (Extract<WaitRequest, { kind: "question" }> & { id: string; remindAt?: number })
  | { kind: "backoff"; failures: number; nested?: true }
  | CallWait
);

export type Deadline = { at: number } & (
  | ({ kind: "wait" | "reminder" } & WaitRef)
  | { kind: "retry"; task: number }
  | { kind: "alarm"; scope: number; node: string }
);
