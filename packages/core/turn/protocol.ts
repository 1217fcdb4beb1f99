import type { Clock } from "../clock.ts";
import type { ErrorInfo } from "../errors.ts";
import type { EndedCall } from "../graph/chart.ts";
import type { Attributes, Context, Logger, NodeIdentity, StepInfo } from "../graph/context.ts";
import type { Definition, Executor } from "../graph/executor.ts";
import type { LimitKeys } from "../graph/limits.ts";
import type { Place } from "../graph/place.ts";
import type { Requester } from "../graph/requester.ts";
import type { JsonSchema, Schema } from "../graph/schema.ts";
import type { Services } from "../graph/service.ts";
import type { Tags } from "../graph/tags.ts";
import type { CallTarget, Charges, Report, WaitRequest } from "../run/entries.ts";
import type { Completion, FailedMessage } from "../run/state.ts";
import type { RunSummary } from "../run/summary.ts";
import type { StoredEvent } from "../run/transition.ts";
import type { Varied } from "../run/trial.ts";
import type { Packed } from "../values/codec.ts";

/** A turn is one run of a handler, from its top. These types are all that passes between it and its host. */

export interface TurnInput {
  runId: string;
  /** Absent if it is the run itself. */
  requester?: Requester;
  task: number;
  attempt: number;
  /** How many of its attempts were made under earlier attempts of its caller. The handler does not count them. */
  priorAttempts?: number;
  /** Set if a handler that waits for it may be tried again, and would then give it another attempt. */
  resumable?: true;
  /** Set if it spends from a budget, and so has to reserve. */
  budgeted?: true;
  /** With either of these, the turn only finds the message's keys for the executor's limits, or its place, and yields. */
  findsLimitKeys?: true;
  findsPlace?: true;
  sentAt: number;
  expiresAt?: number;
  from: string[];
  /** Absent for an alarm. */
  message?: Packed;
  /** Set if the message is the result of a chart's background call. */
  endedCall?: EndedCall;
  params: Packed;
  options?: Packed;
  /** The run's, when the turn began. */
  tags?: Tags;
  /** Whether a caller waits for the return value, which is then not sent on. */
  called: boolean;
  identity: TaskIdentity;
  /** Seeds idempotency keys, and random numbers if there is no `randomSeed`. */
  seed: string;
  randomSeed?: string;
  /** For a keyed actor's message that its caller may send again: takes the place of `seed` and `task` in the steps' keys. */
  stepSeed?: string;
  /** `changed` names params. */
  fork?: { changed: string[]; actors: boolean };
  /** Set in a trial, until one of these has been used. */
  varied?: Varied;
  /** Whether another message already waits for this actor. */
  mail?: boolean;
  messageId?: string;
  fromDomain?: string;
  /** In a keyed actor: the task of the message that this one works for, which may be itself. */
  messageTask?: number;
  /** The keyed actor's messages that failed just before this one. */
  failed?: FailedMessage[];
  /** Set on a keyed actor's own task, which can be asked to stop; and once it has been. */
  interruptible?: true;
  interrupted?: true;
  secretMarks?: string[];
  past?: Past;
}

/** What earlier turns of the task stored. */
export interface Past {
  completions: Completion[];
  /** Open waits; those of steps inside steps are also in `nested`. */
  waiting: string[];
  nested: string[];
  written: number;
  earlierWrites: string[];
  renewals: [call: string, count: number][];
  clock: number[];
  emitted: number;
}

/** Counts from 1, as the handler and its `retry` do. */
export const ownAttempt = ({ attempt, priorAttempts = 0 }: TurnInput): number => attempt - priorAttempts;

export type TurnSignal =
  | { type: "complete"; completion: Completion; secretMarks?: string[] }
  /** The last report is stored. */
  | { type: "stored" }
  /** Start no further step, and yield once those under way are stored. */
  | { type: "halt" }
  /** Abort the steps under way, and fail any further one. */
  | { type: "interrupt" }
  | { type: "mail" };

export type TurnOutput =
  | Report
  /** The handler starts now. It may have had to wait for a thread. */
  | { type: "began" }
  /** `step` is the key of the step that is telling it. */
  | { type: "live"; name: string; data: Packed; step?: string; replaces?: boolean }
  /** All that the step `key` has spent so far. */
  | { type: "spending"; key: string; charges: Charges }
  /** `refusal` says why this code cannot take the actor's state. */
  | { type: "yielded"; found?: Findings; refusal?: string };

/** What the coordinator must know of a message before it can hand it out, and only the executor's code can tell. */
export interface Findings {
  keys: LimitKeys;
  place?: Place;
}

/** An actor's committed state. Turns read `saved` and never change it. */
export interface ActorMemory {
  /** 0 until the first state is committed. */
  version: number;
  saved: unknown;
  /** What `restore` made of `saved`, kept from turn to turn. */
  live?: { state: unknown };
}

/** Names one attempt at a message in the same way on every node and after every crash. */
export interface TaskIdentity {
  /** Random for each run, unlike its id. A keyed actor has that of the run whose message it is handling. */
  run: string;
  id: string;
  /** The `id` of the handler that called it. */
  caller?: string;
  /** Set on a keyed actor's message or alarm that comes from no run. */
  alone?: true;
}

export interface HandlerCall {
  task: TaskIdentity;
  executor: string;
  message: unknown;
  ctx: Context;
  /** Why the handler was stopped, if it was. It is the reason of `ctx.signal`, without the cost of making that. */
  abortReason: () => Error | undefined;
}

export interface StepCall extends StepInfo {
  task: TaskIdentity;
  runId: string;
  executor: string;
  step: string;
  /** What the step has given to `annotate` so far. */
  attributes?: Attributes;
}

/** Wraps handlers and steps. What it returns or throws counts as theirs, and it need not call `next`. */
export interface Interceptor {
  handler?(call: HandlerCall, next: () => Promise<unknown>): unknown;
  step?(call: StepCall, next: () => Promise<unknown>): unknown;
  /** Told, on the node that coordinates a run, of each event once it is stored. */
  event?(event: Omit<StoredEvent, "data"> & { data?: unknown; runId: string }): unknown;
  /** Told, on the node that coordinated a run, once its end is stored. `run` is as in its tasks. */
  ended?(summary: RunSummary & { run: string; error?: ErrorInfo }): void;
}

export interface TurnHost {
  readonly clock: Clock;
  readonly identity: NodeIdentity;
  readonly interceptors: readonly Interceptor[];
  readonly services: Services;
  logger(): Logger;
  output(output: TurnOutput): void;
  /** Says how the coordinator can name the target of the call `key`. */
  locate(target: Definition, key: string): CallTarget;
  /** Told of each step and wait that the handler asks for, whether or not its outcome is stored. */
  observe?(key: string, request: WaitRequest | { kind: "step"; input: string | undefined }): void;
  /** Told of the keyed executor that the call `key` goes to. */
  observeActor?(key: string, target: Executor): void;
  /** Lets this process check an answer with the schema itself, which may say more than its JSON form. */
  expectAnswer?(key: string, schema: Schema | JsonSchema): void;
}

export interface TurnControl {
  signal(signal: TurnSignal): void;
  abort(reason: Error): void;
}

/** Starts a turn, in this thread or another. It ends with one `completed`, `failed` or `yielded`, unless aborted. */
export type TurnRunner = (
  executor: Executor,
  input: TurnInput,
  memory: ActorMemory | undefined,
  host: TurnHost,
) => TurnControl;
