import type { ErrorInfo } from "../errors.ts";
import type { EndedCall } from "../graph/chart.ts";
import type { Budget } from "../graph/context.ts";
import type { LimitKeys } from "../graph/limits.ts";
import type { Place } from "../graph/place.ts";
import type { GraphShape } from "../graph/shape.ts";
import type { Tags } from "../graph/tags.ts";
import type { Queue } from "../queue.ts";
import type { PatchLog } from "../state/patch.ts";
import type { BlobRef, Packed } from "../values/codec.ts";
import type { CommandMemory } from "./commands.ts";
import type {
  ActorMessage,
  Outcome,
  QuestionNews,
  Redo,
  Request,
  SharedWrite,
  WaitRequest,
  Writes,
} from "./entries.ts";
import type { TrialState } from "./trial.ts";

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
  tags?: Tags;
  tenant?: string;
  priority?: number;
  /** The name of the node that keeps this run alive. Only a node of that name drives it. */
  residentOn?: string;
  /** The last entry that changed more of the run's summary than its status and time. */
  relistedAt?: number;
  /** One for each fork in the run's lineage, so that a task keeps the random numbers that it began with. */
  seeds: { fromTask: number; seed: string }[];
  forkedFrom?: string;
  /** Absent in a fork of format 1. */
  pinsParent?: true;
  /** The event `run.forked`, what had been used by then, and the params that this and earlier forks were given. */
  forkPoint?: { seq: number; usage: Amounts; changed?: string[] };
  trial?: TrialState;
  /** Set in a fork or a trial that may not call keyed actors, or drive devices. */
  sparesActors?: boolean;
  sparesDevices?: boolean;
  /** The run pauses before any of these executors takes a message. */
  breakAt?: string[];
  /** Invocations from this epoch or before run the code of an earlier graph. */
  migratedAfterEpoch: number;
  /** The signatures that have failed to migrate the run, and when. */
  unmovable: Map<string, number>;
  /** Set once a task has had `refusedBy`, so that other runs' tasks need not be searched. */
  hasRefusals?: true;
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
  /** Set while it waits for its turn to work alone. A node's death is then none of its doing. */
  quarantined?: boolean;
  setAside?: ErrorInfo;
  pruned?: "sweeping" | "swept";
  prunedAt?: number;
  /** The entry that last parked the run. It retires every command before it. */
  parkedAt: number;
  commands: CommandMemory;
  /** The ids of the latest signals that had one. */
  signalKeys: Set<string>;
  /** Set once ids of signals or messages have moved from this state to the store's receipts. */
  hasReceipts?: true;
  /** That of the last node to claim the run. Some rules hold only from format 2 on, so that older journals fold as they did. */
  format?: number;
  paused: boolean;
  ending?: { status: "done" | "failed" | "cancelled"; error?: ErrorInfo };

  /** What a failed run was at work on, for a retry to take up. */
  failedWork?: FailedWork;
  retries?: number;
  /** The amounts that retries have set. They take the place of those in the workflow's own budget too. */
  raisedBudget?: Budget;

  /** `spared` tasks do not count toward `maxMessages`. */
  counts: { scopes: number; tasks: number; spared: number; questions: number; letters: number; ready: number };
  scopes: Map<number, Scope>;
  tasks: Map<number, Task>;
  /** Soonest first. */
  deadlines: Deadline[];
  questions: Map<string, WaitRef>;
  signals: Map<string, { early: Queue<Packed>; receivers: WaitRef[] }>;
  outputs: Packed[];
  /** The last message in the run's own graph that no edge took, which explains a run that ends with no output. */
  lastDropped?: { executor: string; seq: number };
  usage: Amounts;
  /** By the path of the executor that was charged. */
  usageByStep?: Map<string, Amounts>;
  /** By executor, the items of all its `callEach` calls. */
  progress?: Map<string, ItemCounts>;
  reservations?: Reservations;
  secretMarks?: string[];
  /** By executor, what its steps last sent, the latest first. */
  requests?: Map<string, LastRequest[]>;
  /** What the shape's `reports` name, kept when the run ends. */
  reported?: Map<string, unknown>;
  outbox: Map<number, Letter>;
  /** By keyed actor, the last message to it until that has its reply, and the last command that was posted to it. */
  unanswered?: Map<string, { message: string; command?: string }>;
  /** The messages to keyed actors whose calls were given up. What they cost is still charged when their replies come. */
  abandoned?: Set<string>;
  /** By id, the messages to keyed actors with `followsCaller`; and those of them whose calls have been given up. */
  followers?: Map<string, Follower>;
  givenUp?: Set<string>;
  /** Those actors' open questions, by the ids under which this run shows them. */
  actorQuestions?: Map<string, ActorQuestion>;
  /** What the run had yet to post as it ended, and its owner's ticket at that time. */
  lastLetters?: { letters: Envelope[]; ticket?: string };
  /** By the calling task, the call's key and the input's index: what a failed call leaves for the next attempt. */
  unfinished?: Map<number, Map<string, Map<number, Unfinished>>>;
  /** The outposts in other domains that it has sent messages to, which erasing must reach. */
  outposts?: Map<string, Place>;
  /** Only a keyed actor has one. */
  inbox?: Inbox;
}

export interface FailedWork {
  root: Extract<Unfinished, { scope: Scope }>;
  /** Those that had come, and that nobody had received. */
  signals: [name: string, early: Queue<Packed>][];
  /** The calls to keyed actors that the failure interrupted. */
  interrupted: Caller[];
  at: number;
}

export interface ItemCounts {
  done: number;
  failed: number;
  total: number;
}

export interface LastRequest {
  step: string;
  /** They add up to the encoded request. */
  pieces: Uint8Array[];
}

export interface Follower extends Pick<Envelope, "queue" | "place"> {
  actor: string;
  caller: Caller;
  /** The caller's, for events. */
  executor: string;
  path: string;
  /** By the actor's own ids: the latest news of each question, and its id in this run while it is open. */
  questions?: Map<string, { seq: number; shownAs?: string }>;
}

export type ActorQuestion = Pick<QuestionNews, "message" | "id"> & NonNullable<QuestionNews["asked"]>;

export type Amounts = Map<string, number>;

export interface Reservations {
  /** In the order of asking. */
  waiting: Map<string, Reservation>;
  held: Map<string, Reservation>;
  /** By executor, the most that one reserved step has really cost. */
  largest: Map<string, Amounts>;
  /** By the id of a message to a keyed actor, what has been charged for it ahead of its reply. */
  charged: Map<string, { number: number; amounts: Amounts }>;
  /** In a keyed actor: how often it has told a caller what it has spent. */
  reports: number;
}

export interface Reservation {
  task: number;
  likely: Amounts;
  /** What its step had charged before it asked, which is in no account until the step is stored. */
  spent?: Amounts;
  /** For a keyed actor's, the number of the letter that asked for it. */
  number?: number;
  /** The budgets that it counts against: the run's, a keyed actor's message's, and those of scopes. */
  accounts: ("run" | "message" | number)[];
  /** Who has yet to be told that it is granted: one of the task's steps, or a keyed actor that the task has called. */
  grant?: { key: string } | { run: string; queue: string; id: string };
}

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
  /** The outcomes of the latest messages whose senders chose their ids. They stay until they are in the store's receipts. */
  named?: Map<string, Outcome>;
  /** The ids of the latest other messages, with the time that each was handled. */
  handled: Map<string, number>;
  /** Their outcomes. Once those that are worth it come to many `bytes`, they move to objects of the run, the oldest first. */
  outcomes: Map<string, Outcome>;
  bytes?: number;
  spilled?: SpilledOutcomes[];
  finished: number;
  /** When it last finished a message. */
  lastAt?: number;
  /** The tasks of the latest messages and alarms that failed, or were cancelled or interrupted. */
  failedTasks?: number[];
  /** The messages that have failed since the last one that did not, if their handlers kept anything. */
  failed?: FailedMessage[];
  /** The ids of the latest messages that were interrupted before they came. */
  interrupted?: string[];
  /** A message that was handled by this time may have been forgotten. */
  forgottenUntil: number;
  /** For each other domain's outbox, the position of the last message from it. */
  relayed?: Map<string, number>;
}

/** An object that holds the outcomes of these messages, in their order. */
export interface SpilledOutcomes {
  ids: string[];
  object: BlobRef;
}

export interface FailedMessage {
  id: string;
  /** That of its error. */
  code: string;
  /** The data of the events that its handler kept. */
  kept: Packed[];
  stepSeed?: string;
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
  /** For the large values of `shared` that have been read. */
  sharedChanges?: Map<string, SharedChanges>;
  outputs: Packed[];
  /** Counted only if its graph has a budget. */
  spent?: Amounts;
  /** For each keyed executor, the tasks that have yet to pass their messages on to it, in order. */
  unsent?: Map<string, Queue<number>>;
  /** For each edge with `keep: "latest"` and each receiver, the newest task. */
  latest?: Map<string, number>;
  /** Kept if its call may be made again, to tell whether that is the same call. */
  input?: Packed;
  /** Set as it fails for a reason that lies in no task, such as its budget. Another attempt could only fail again. */
  broken?: ErrorInfo;
  /** In supersteps, what this round has produced. */
  held: { order: number[]; node: string; writes: Writes }[];
}

/** What has been written to a shared key since it was last read whole. */
export interface SharedChanges {
  /** The entry of that read. */
  since: number;
  writes: SharedWrite[];
  /** How many more bytes of writes are cheaper to keep than the value is to read whole. */
  room: number;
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
  /** A chart's background tasks, by their keys. */
  calls?: Map<string, number>;
  /** Why a worker last refused its state. */
  refusal?: string;
  /** Set if its messages choose their place: where its alarms ring, and its executor, if its name says more than that. */
  place?: Place;
  member?: string;
}

export interface Message {
  value: Packed;
  expiresAt?: number;
  /** Names its edge, if that has `keep: "latest"`. */
  latest?: string;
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
  delivery?: Pick<
    ActorMessage,
    "id" | "named" | "stepSeed" | "replyTo" | "followed" | "requester" | "terms" | "origin" | "fromDomain"
  > & {
    sends: Packed[];
    outputs: Packed[];
    spent?: Amounts;
    secretMarks?: string[];
    /** That of its `message.received`, from which a reader can follow the work on it. */
    seq?: number;
  };
  /** Set when the executor is no member of the graph, and its code comes from its caller. */
  guest?: true;
  /** Set once its message has gone to this outpost. All that is left to do here is to pass on the reply. */
  outpost?: { graph: string; key: string };
  /** The key of the call that it makes for a chart, beside that chart's messages. */
  background?: string;
  /** Set if its message is the result of such a call. */
  endedCall?: EndedCall;
  /** The ids of the nodes whose charts cannot take its actor's state. */
  refusedBy?: string[];
  limitKeys?: LimitKeys;
  /** The place that was chosen for this message; and its name, unless the executor has one state for all places. */
  place?: Place;
  at?: string;
  /** Set once a newer message has come on its edge. It is dropped unless a worker has begun on it. */
  superseded?: true;
  /** Set once a keyed actor's handler has been asked to stop. */
  interrupted?: true;
  /** Set while it is in its scope's `unsent`. */
  unsent?: true;
  /** Set from when its call fails until a new attempt of that call takes it up, with what it must then do again or wait for. */
  suspended?: { redo?: Redo; withdrawn?: TaskLog["withdrawn"] };
  /** The attempts that it made under earlier attempts of its caller. They do not count against its own `retry`. */
  priorAttempts?: number;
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
  /** The data of those events that are to outlast a failure. */
  kept?: Packed[];
  requests?: LastRequest[];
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
  /** What each `callEach` has added to the run's progress. */
  counted?: Map<string, ItemCounts>;
  /** Waits that lost a race. One that is awaited again keeps its deadline, and its question's id. */
  withdrawn?: Map<string, { until?: number; id?: string }>;
  /** By shared key: which of its changes the task's last read of it had, and how many of their writes. */
  lastReads?: Map<string, [since: number, writes: number]>;
}

export interface Completion {
  key: string;
  value?: Packed;
  error?: ErrorInfo;
  /** The step has failed this often, and may try again. */
  failures?: number;
  /** For a read of shared state: how many of the handler's own writes it shows. */
  written?: number;
  /** For a read of a large shared value: its key. With `changes` in place of a value, it follows the last such read. */
  shared?: string;
  changes?: SharedWrite[];
  /** Replay need not ask for it: it comes from an earlier attempt, or from inside a step. */
  spare?: true;
  /** The wait was withdrawn, as its handler asked. */
  withdrawn?: true;
}

/** What was at work on one input of a call when that call failed. */
export type Unfinished =
  | { task: Task }
  | { scope: Scope; signature: string; tasks: Task[]; alarms: [node: string, at: number][] }
  /** A keyed actor keeps its message, and may reply before the next attempt. */
  | { message: string; outcome?: Outcome };

export type Child = { task: number } | { scope: number } | { actor: string; message: string };

export type CallWait = Extract<WaitRequest, { kind: "call" }> & {
  /** Set if it is `resumable` only because the run may be retried. No attempt is due, so nothing waits for one. */
  onlyByRetry?: true;
  order: number;
  started: number;
  /** By the index of the input, for those that have finished. */
  results: Map<number, Packed>;
  failures?: Map<number, ErrorInfo>;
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
