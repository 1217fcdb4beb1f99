import {
  type Charges,
  type CodeRef,
  type Command,
  type Completion,
  decode,
  decodeRecord,
  encode,
  encodeRecord,
  incarnationOf,
  type Findings,
  type Packed,
  type PatchLog,
  type Report,
  type RunState,
  type Task,
  type TurnInput,
  type WaitRef,
} from "#core";
import { hasBlobRefs } from "../store/large-values.ts";

/** What travels on the bus. It may be lost or repeated: heartbeats and numbered reports mend that. */

export const subjects = {
  node: (id: string) => `node.${id}`,
  run: (run: string) => `run.${run}`,
  events: (run: string) => `events.${run}`,
  limit: (name: string) => `limit.${name}`,
  nodes: "nodes",
  heldUp: "held-up",
  recipes: "recipes",
  outbox: "outbox",
  backlog: "backlog",
  catchUp: "catch-up",
};

/** Names one invocation: a task in one worker's hands. The lease is new each time that the task is handed out. */
export interface Invoked {
  task: number;
  lease: number;
}

export const LEASES_PER_EPOCH = 2 ** 32;

export const epochOf = (lease: number): number => Math.floor(lease / LEASES_PER_EPOCH);

/** What a new owner needs in order to adopt an invocation that it did not start. */
export interface Claim extends Invoked {
  attempt: number;
  /** The task's last report when it was handed out. If there is a later one from elsewhere, this invocation is stale. */
  basis: [lease: number, reports: number];
}

export interface Dispatch extends Claim, Omit<TurnInput, "task" | "attempt"> {
  type: "dispatch";
  signature: string;
  code: CodeRef;
  executor: string;
  /** The call that brought in the executor, if it is a guest. */
  guestOf?: WaitRef;
  /** The names under which any node finds that guest, and a guest workflow, if they are placed. */
  listed?: { guest?: string; graph?: string };
  outpost?: Task["outpost"];
  background?: true;
  /** The run whose message a keyed actor is handling. It hears the live events too. */
  callerRun?: string;
  /** The patches are left out for a worker that should have this version already. */
  actor: { key: string; version: number; patches?: PatchLog };
  /** Set when the task's cause may not be stored yet. */
  ahead?: true;
}

export type Instruction =
  | Dispatch
  | (Invoked & { type: "complete"; index: number; completion: Completion; secretMarks?: string[] })
  | (Invoked & { type: "stored"; number: number })
  | (Invoked & { type: "abort" | "halt" | "interrupt" | "mail" })
  /** A new owner asks what the worker is doing for the run. */
  | { type: "roll-call" }
  | { type: "heard" }
  /** A command that the node passed on is stored. */
  | { type: "applied"; command: string }
  /** The run has parked or ended. */
  | { type: "release" };

/** An instruction comes from the owner of `run` that has this epoch. */
export interface Origin {
  run: string;
  /** The run's incarnation. */
  of: string;
  epoch: number;
}

export const originOf = (run: string, state: RunState): Origin => ({
  run,
  of: incarnationOf(state),
  epoch: state.epoch,
});

type ToWorker = Instruction & Origin;

export type Refusal = "full" | "state" | "host" | "yielded" | "unknown";

export type FromWorker =
  | (Claim & { type: "report"; number: number; report: Report; name: string })
  | { type: "heartbeat"; invocations: (Claim & { seen: number })[]; rollCall?: true }
  /** All that the step `key` has spent so far. It counts if that step is never reported. */
  | (Invoked & { type: "spending"; key: string; charges: Charges })
  | (Invoked & { type: "refuse"; reason: Refusal; found?: Findings; refusal?: string });

/** The worker that says something, and how many handlers it has at work. */
interface Speaker {
  node: string;
  busy: number;
  /** The incarnation that it works for. */
  of: string;
}

export type ToOwner =
  | (FromWorker & Speaker)
  | { type: "command"; command: Command; from?: string }
  /** Tells an earlier owner to stop. */
  | { type: "claimed"; of: string; epoch: number };

const isInline = (packed: Packed): boolean =>
  packed instanceof Uint8Array || (Array.isArray(packed) && packed.every(isInline));

const unfold = (packed: Packed): unknown => (Array.isArray(packed) ? packed.map(unfold) : decode(packed as Uint8Array));

/** An executor's message travels as `value`, in the open, so that any MessagePack reader can follow the traffic. */
export function encodeForWorker({ run, of, epoch }: Origin, instruction: Instruction): Uint8Array {
  if (instruction.type !== "dispatch" || !instruction.message || !isInline(instruction.message)) {
    return encodeRecord({ run, of, epoch, ...instruction });
  }
  const { message, ...rest } = instruction;
  return encodeRecord({ run, of, epoch, value: unfold(message), ...rest });
}

export function decodeForWorker(bytes: Uint8Array): ToWorker {
  const message = decodeRecord<ToWorker & { value?: unknown }>(bytes, "A message for a worker", "epoch");
  if (message.type !== "dispatch" || !("value" in message)) return message;
  message.message = encode(message.value);
  message.value = undefined;
  return message;
}

/** Whether a dispatch refers to large values. Most hold only a small message and params, and need no search. */
export function needsBlobs(dispatch: Dispatch): boolean {
  const { message, params, options, actor, past } = dispatch;
  const isSimple = message instanceof Uint8Array && params instanceof Uint8Array && !options && !actor.patches && !past;
  return (!isSimple || dispatch.failed !== undefined) && hasBlobRefs(dispatch);
}
