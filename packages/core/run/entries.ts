import type { ErrorInfo } from "../errors.ts";
import type { ChartReport } from "../graph/chart.ts";
import type { Budget } from "../graph/context.ts";
import type { LimitKeys } from "../graph/limits.ts";
import type { Place } from "../graph/place.ts";
import type { Requester } from "../graph/requester.ts";
import type { GraphShape, MemberShape } from "../graph/shape.ts";
import type { Tags } from "../graph/tags.ts";
import type { Packed } from "../values/codec.ts";
import type { Caller, SpilledOutcomes } from "./state.ts";
import type { Delta } from "../values/delta.ts";
import type { RunSummary } from "./summary.ts";
import type { Trial } from "./trial.ts";

/** A value that a handler sent or output. Its worker has already chosen the edges, so the journal needs no code. */
export interface Send {
  value: Packed;
  to?: string[];
  joins?: number[];
  output?: true;
  expiresAt?: number;
}

export interface SharedWrite {
  op: "set" | "append" | "merge" | "add" | "delete";
  key: string;
  /** Never moved to the object store: the coordinator applies it. */
  operand: Uint8Array;
}

/** A message that is the shared list `key`, followed by the items in `operand`. */
export type SharedPrefix = Omit<SharedWrite, "op">;

/** An unknown amount is NaN. */
export type Charges = [name: string, amount: number][];

/** What a handler has done since it started or last waited. It is committed whole or not at all. */
export interface Writes {
  sends?: Send[];
  shared?: SharedWrite[];
  charges?: Charges;
}

export type CallTarget =
  /** A member of the caller's own graph, or of the run's. */
  | { in: "own" | "root"; id: string }
  /** Only the caller has a guest's code, unless it is placed: then every node has it under the name `listedAs`. */
  | { in: "guest"; shape: MemberShape; listedAs?: string }
  /** `runs` has the keyed actor for each input. */
  | { in: "actor"; id: string; runs: string[]; place?: Place; followsCaller?: true };

export type WaitRequest =
  | { kind: "sleep" }
  | { kind: "signal"; name: string }
  | { kind: "question"; question: Packed; schema?: Packed; remindMs?: number; problem?: string }
  | {
      kind: "call";
      target: CallTarget;
      inputs: Packed[];
      /** Where each input is handled, if the caller has chosen that. */
      places?: Place[];
      /** Takes the place of the only input. */
      prefix?: SharedPrefix;
      gives: "one" | "each" | "outputs";
      concurrency?: number;
      /** Set if the other inputs go on when one fails. */
      onError?: "finish" | "collect";
      /** Set if the handler may be tried again. The call then carries on from where it failed. */
      resumable?: true;
    };

/** What a step stores however it ends. */
interface StepRecord {
  type: "step";
  key: string;
  nested?: true;
  charges?: Charges;
  /** A digest of what the step said it depends on. */
  input?: string;
  /** What it sent to a model, against the last such request. Never moved to the object store: the coordinator applies it. */
  request?: Delta;
  /** The arguments of its tool. */
  args?: Packed;
}

/** Something that a handler recorded on its way. `key` is the call's kind, name and occurrence. */
export type Action =
  | (StepRecord & { value: Packed; secretMarks?: string[] })
  | (StepRecord & { error: ErrorInfo; retryInMs?: number; attempt: number })
  | { type: "wait"; key: string; request: WaitRequest; timeoutMs?: number }
  /** `count` is how many the attempt has made by now. `marks` stand for these, if there may be another attempt. */
  | { type: "writes"; writes: Writes; count: number; marks?: string[] }
  /** Nobody awaits this wait any more. A signal that it has taken goes to the next receiver. */
  | { type: "withdraw"; key: string }
  /** The step `step` asks for room in its budgets, and is told under `key`. It has already charged `spent`. */
  | { type: "reserve"; key: string; step: string; likely: Charges; spent?: Charges }
  | { type: "read"; key: string; name: string }
  | { type: "tag"; tags: Tags }
  | { type: "emit"; name: string; data: Packed; numbered: boolean; kept?: true }
  | { type: "clock"; time: number };

interface FromTurn {
  /** Set in a trial, while the handler has used nothing that is varied. */
  unvaried?: true;
}

export interface Progress extends FromTurn {
  type: "progress";
  actions: Action[];
  /** Set when the handler can only wait, to the number of completions that it had seen by then. */
  blockedAt?: number;
}

export interface Completed extends FromTurn {
  type: "completed";
  actions?: Action[];
  writes?: Writes;
  /** The return value, for a caller. */
  result?: Packed;
  patches?: Packed;
  /** `null` clears the actor's alarm. */
  alarm?: number | null;
  chart?: ChartReport<Packed>;
}

/** What the next attempt may not take from this one. Failed calls are made again, except those that are `standing`. */
export interface Redo {
  standing: string[];
  calls: string[];
  /** How many readings of the clock stay. */
  clockReads: number;
}

export interface Failed extends FromTurn {
  type: "failed";
  /** Absent if the handler was stopped from outside. */
  redo?: Redo;
  actions?: Action[];
  error: ErrorInfo;
  retryInMs?: number;
  /** The failure, on its way along error edges. */
  caught?: Send;
}

/** What a worker tells the coordinator about one task. */
export type Report = Progress | Completed | Failed;

export interface ActorMessage {
  type: "message";
  /** The keyed actor's run, which this starts if it is absent. */
  actor: string;
  /** Messages with the same id count once. */
  id: string;
  /** Set if its sender chose the id, and so may repeat it days later. */
  named?: true;
  value: Packed;
  /** Seeds the keys of the actor's steps. It is the same when a caller's retry sends the message again under a new id. */
  stepSeed?: string;
  /** Later messages of the same sender, which travel in the same command. */
  more?: ActorMessage[];
  /** The sender's last command to this actor, which has to be applied first. */
  after?: string;
  /** Absent for a caller outside any run, which listens for a notice instead. */
  replyTo?: { run: string; queue: string; caller: Caller; domain?: string };
  /** Set if its sender is to be told of the actor's questions. */
  followed?: true;
  /** Set if the sender is a keyed actor: the run that it works for. */
  requester?: Requester;
  /** The handler that sent it, for traces. */
  origin?: { run: string; id: string };
  sentAt?: number;
  /** It is dropped if the actor has not started on it by then. */
  expiresAt?: number;
  /** As on a message in a graph. */
  latest?: string;
  /** The place that was chosen for it. */
  place?: Place;
  /** Set on one from another domain: the outbox that it came through, and its position there. */
  via?: [outbox: string, position: number];
  /** Set by the hub on one from a board. */
  fromDomain?: string;
  /** Set on a message that may have been posted before. */
  firstSentAt?: number;
  terms?: Terms;
  /** Set by the actor's owner on a repeat whose outcome has left the actor's state. */
  outcome?: Outcome;
}

/** What a keyed actor takes from the run that calls it, for as long as it handles that message. */
export interface Terms {
  params?: Packed;
  options?: Packed;
  /** What is left of the caller's. */
  budget?: Budget;
  secretMarks?: string[];
}

/** How a keyed actor's handling of a message came out. */
export interface Outcome {
  result?: Packed;
  sends?: Packed[];
  outputs?: Packed[];
  error?: ErrorInfo;
  /** With `error`: it was not handled, as its sender allowed. */
  dropped?: true;
  charges?: Charges;
  /** Those that were made while it was handled. */
  secretMarks?: string[];
}

/** Where a task's spending counts, for when the task itself is gone. */
export interface Payer {
  path: string;
  /** The scopes around it that have budgets. */
  scopes?: number[];
  /** In a keyed actor, the id of the message that it works for. */
  message?: string;
}

/** From a keyed actor that is handling `message` for this run: its question `id` is `asked`, or else is closed. */
export interface QuestionNews {
  type: "question";
  message: string;
  id: string;
  /** The actor's, at that time. */
  seq: number;
  asked?: { question: Packed; schema?: Packed; problem?: string; until?: number };
  answer?: Packed;
}

/** What anyone may ask of a run. */
export type Request =
  | ActorMessage
  | QuestionNews
  /** For a keyed actor, which this starts if it is absent. Without `message`, it means the one that is being handled. */
  | { type: "interrupt"; actor: string; message?: string }
  | { type: "reply"; id: string; from?: string; caller: Caller; outcome: Outcome }
  /**
   * From a keyed actor that is handling `message` for this run. It asks for the reservation `id`, or without `likely`
   * gives it back. `spent` is its total for that message, and `number` tells which total is the latest.
   */
  | {
      type: "reserve";
      id: string;
      message: string;
      caller: Caller;
      from: { run: string; queue: string };
      number: number;
      spent: Charges;
      likely?: Charges;
    }
  | { type: "reserved"; id: string; error?: ErrorInfo }
  /** `lane` is set on one that has been fetched from the backlog. */
  | { type: "wake"; lane?: string }
  | { type: "pause" }
  /** `breakAt` replaces the run's breakpoints. */
  | { type: "resume"; breakAt?: string[] }
  | { type: "cancel" }
  /** `seq` is that of the failure, so that a command which comes twice does not retry a later one. */
  | { type: "retry"; seq: number; budget?: Budget }
  /** Its owner stops at once, and appends the tombstone. To an outpost, it says that the run with this seed is erased. */
  | { type: "erase"; sender?: string }
  | { type: "answer"; question: string; value: Packed }
  | { type: "signal"; name: string; value: Packed; key?: string };

/** A request with an id, by which a second delivery of it is recognised. `of` is the incarnation that it is for. */
export type Command = Request & {
  command: string;
  of?: string;
  byClient?: true;
  /** On a letter in a cluster: the position of its sender's journal as it was posted, by which a backup places it. */
  cause?: number;
  /** In a queue: the requests that its client made along with it. In a journal each is an entry, numbered from 1 by `part`. */
  rest?: Request[];
  part?: number;
};

export interface Started {
  type: "started";
  id: string;
  seed: string;
  shape: GraphShape;
  input: Packed;
  params: Packed;
  options?: Packed;
  budget?: Budget;
  source?: Packed;
  breakAt?: string[];
  tags?: Tags;
  tenant?: string;
  priority?: number;
  trial?: Trial;
  residentOn?: string;
}

/** A resident run that has ended begins again, with the graph that its node has now. */
export interface Restarted {
  type: "restarted";
  shape: GraphShape;
}

/** A change to an actor's state, or to a key of shared state, that a fork begins with. */
export type Edit = { scope: number } & ({ actor: string; patches: Packed } | { key: string; operand: Uint8Array });

/** Goes on from the first `entries` entries of another run. They are read from its journal, unless they stand before this. */
export interface Forked extends Partial<Omit<Started, "type" | "shape" | "input">> {
  type: "forked";
  id: string;
  seed: string;
  parent: { id: string; entries: number };
  pinsParent?: true;
  /** The beginning of the parent's next report, if the fork is made in the middle of that. */
  carried?: { task: number; node?: string; actions: Action[] };
  edits?: Edit[];
  /** The names of the params that it was given. */
  changed?: string[];
  /** Whether it may call keyed actors, and drive devices. */
  actors?: true;
  devices?: true;
}

export interface Migrated {
  type: "migrated";
  shape: GraphShape;
  /** For each executor, the patch that sets its whole state. */
  states: [executor: string, patches: Packed][];
  shared: { key: string; operand: Uint8Array }[];
}

export type Change =
  | Started
  | Forked
  | Migrated
  | Restarted
  /** Stands for the entries that an imported run had lost to pruning. */
  | { type: "restored"; state: Uint8Array }
  /** The graph with this signature could not take the run over. */
  | { type: "unmovable"; signature: string; reason: string }
  /** The node with this id has the run's signature, but a chart that cannot take the state of the task's actor. */
  | { type: "refused"; task: number; node: string; reason: string }
  /** The same signature, with other places, limits or charts. */
  | { type: "reshaped"; shape: GraphShape }
  /** A tombstone, which replaces all before it. Until `swept`, some of the run's data may be left. */
  | { type: "pruned"; summary: RunSummary; swept: boolean }
  | Command
  /** `node` is given with the first report under each lease. */
  | (Progress & { task: number; lease: number; node?: string })
  | ((Completed | Failed) & { task: number; node: string })
  /**
   * A node took the run. It holds the command `ticket` unacknowledged for as long as it drives, and with `deferred` it
   * has yet to apply that command.
   */
  | { type: "claimed"; node: string; name: string; ticket: string; deferred?: true; format?: number }
  /** What the task `of` had spent in steps that were never stored. It counts even if the run has just ended. */
  | ({ type: "overtaken"; of: number; charges: Charges } & Payer)
  | { type: "parked" }
  /** The owner let go on purpose, so the next claim follows no crash. */
  | { type: "left" }
  /** A worker fell silent in the middle of a task. */
  | { type: "lost" }
  /** The task's executor is out of reach, so its message goes as a letter from this domain. */
  | { type: "crossed"; task: number; domain: string }
  /** `commands` has the last that went to each keyed actor. */
  | { type: "posted"; letters: number[]; commands?: [actor: string, command: string][] }
  /** These ids are in the store's receipts, and so leave the state. */
  | { type: "receipts"; messages: string[]; signals: string[] }
  /** These outcomes are in an object, and so leave the state. */
  | ({ type: "spilled" } & SpilledOutcomes)
  /** The run has lost so many nodes that it now waits for its turn to work alone; or that turn has come. */
  | { type: "quarantined" | "isolated" }
  /** A message to a keyed actor was found to wait for itself. */
  | { type: "deadlocked"; task: number; error: ErrorInfo }
  /** Time has reached the entry's `at`. */
  | { type: "elapsed" }
  /** A worker has found the keys under which the task counts against its executor's limits, and its place. */
  | { type: "keyed"; task: number; keys: LimitKeys; place?: Place }
  /** No worker had begun on the task when it lapsed, or when a newer message took its place. */
  | { type: "expired"; task: number };

export type Entry = Change & { at: number };
