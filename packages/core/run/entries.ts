import type { ErrorInfo } from "../errors.ts";
import type { GraphShape, NodeShape } from "../graph/shape.ts";
import type { Packed } from "../values/codec.ts";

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

export type Charges = [name: string, amount: number][];

/** What a handler has done since it started or last waited. It is committed whole or not at all. */
export interface Writes {
  sends?: Send[];
  shared?: SharedWrite[];
  charges?: Charges;
}

/** A member of the caller's own graph or of the run's, or else a guest, whose code only the caller has. */
export type CallTarget = { in: "own" | "root"; id: string } | { in: "guest"; shape: NodeShape };

export type WaitRequest =
  | { kind: "sleep" }
  | { kind: "signal"; name: string }
  | { kind: "question"; question: Packed; schema?: Packed; remindMs?: number; problem?: string }
  | { kind: "call"; target: CallTarget; inputs: Packed[]; gives: "one" | "each" | "outputs"; concurrency?: number };

/** Something that a handler recorded on its way. `key` is the call's kind, name and occurrence. */
export type Action =
  | { type: "step"; key: string; value: Packed; nested?: true; charges?: Charges }
  | {
      type: "step";
      key: string;
      error: ErrorInfo;
      retryInMs?: number;
      attempt: number;
      nested?: true;
      charges?: Charges;
    }
  | { type: "wait"; key: string; request: WaitRequest; timeoutMs?: number; writes?: Writes }
  | { type: "read"; key: string; name: string }
  | { type: "emit"; name: string; data: Packed; numbered: boolean }
  | { type: "clock"; time: number };

export interface Progress {
  type: "progress";
  actions: Action[];
  /** Set when the handler can only wait, to the number of completions that it had seen by then. */
  blockedAt?: number;
}

export interface Completed {
  type: "completed";
  actions?: Action[];
  writes?: Writes;
  /** The return value, for a caller. */
  result?: Packed;
  patches?: Packed;
  /** `null` clears the actor's alarm. */
  alarm?: number | null;
}

export interface Failed {
  type: "failed";
  actions?: Action[];
  error: ErrorInfo;
  retryInMs?: number;
  /** The failure, on its way along error edges. */
  caught?: Send;
}

/** What a worker tells the coordinator about one task. */
export type Report = Progress | Completed | Failed;

/** What anyone may ask of a run. */
export type Request =
  | { type: "wake" }
  | { type: "pause" }
  | { type: "resume" }
  | { type: "cancel" }
  | { type: "answer"; question: string; value: Packed }
  | { type: "signal"; name: string; value: Packed; key?: string };

/** A request with an id, by which a second delivery of it is recognised. */
export type Command = Request & { command: string };

export interface Started {
  type: "started";
  id: string;
  seed: string;
  shape: GraphShape;
  input: Packed;
  params: Packed;
  source?: Packed;
}

/** Opens a journal that continues the first `entries` entries of another run's. */
export interface Forked {
  type: "forked";
  id: string;
  seed: string;
  parent: { id: string; entries: number };
  params?: Packed;
}

export type Change =
  | Started
  | Forked
  | Command
  /** `node` is given with the first report under each lease. */
  | (Progress & { task: number; lease: number; node?: string })
  | ((Completed | Failed) & { task: number; node: string })
  /** A node took the run. It holds the command `ticket` unacknowledged for as long as it drives. */
  | { type: "claimed"; node: string; name: string; ticket: string }
  | { type: "parked" }
  /** Time has reached the entry's `at`. */
  | { type: "elapsed" }
  | { type: "expired"; task: number };

export type Entry = Change & { at: number };
