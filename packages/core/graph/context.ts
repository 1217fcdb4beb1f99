import type { Logger } from "pino";
import type { ErrorInfo } from "../errors.ts";
import { oneOf, type OptionRules } from "../options.ts";
import type { Actor } from "./executor.ts";
import type { Requester } from "./requester.ts";
import type { JsonSchema, Schema } from "./schema.ts";
import type { Service } from "./service.ts";
import type { Tags } from "./tags.ts";

export type { Logger };

export interface RetryPolicy {
  /** Counts the first. */
  attempts: number;
  /** The wait before the second attempt. Default: 0. */
  delayMs?: number;
  /** Multiplies the wait after each further failure. Default: 2. */
  factor?: number;
}

export const RETRY_OPTIONS: OptionRules<RetryPolicy> = { attempts: "number", delayMs: "number", factor: "number" };

export interface SendOptions {
  /** Offers the value only to the edges that lead to these executors. */
  to?: string | { id: string } | readonly (string | { id: string })[];
  /** Drops the message, with an event, if its receiver has not started on it by then. */
  expiresMs?: number;
}

export const SEND_OPTIONS: OptionRules<SendOptions> = { to: ["string", "object", "list"], expiresMs: "number" };

export type Attributes = Readonly<Record<string, string | number | boolean | string[] | undefined>>;

export interface StepInfo {
  /** The same on every retry and after every crash: hand it to services that take an idempotency key. */
  readonly key: string;
  readonly signal: AbortSignal;
  /** Counts from 1. */
  readonly attempt: number;
  /** Adds to the step's span, if the node exports traces. */
  readonly annotate: (attributes: Attributes) => void;
}

export interface StepOptions {
  retry?: RetryPolicy;
  /** For each attempt. */
  timeoutMs?: number;
  /** What the result depends on, such as a prompt. Its digest is stored, so that `replay` can tell when it has changed. */
  input?: unknown;
  /** In a keyed actor: it runs even after an interrupt, which does not abort it. For undoing what was begun. */
  cleanup?: boolean;
}

export const STEP_OPTIONS: OptionRules<StepOptions> = {
  retry: RETRY_OPTIONS,
  timeoutMs: "number",
  input: "any",
  cleanup: "boolean",
};

export interface WaitOptions {
  /** Throws `TIMEOUT` after this long, and withdraws the wait. */
  timeoutMs?: number;
}

export const WAIT_OPTIONS: OptionRules<WaitOptions> = { timeoutMs: "number" };

export interface CallOptions extends WaitOptions {
  /** For a message that is a list: the shared list under this key goes in front of it, and is not stored again. */
  sharedPrefix?: string;
}

export const CALL_OPTIONS: OptionRules<CallOptions> = { ...WAIT_OPTIONS, sharedPrefix: "string" };

/** What a failed item does: it cancels the others, fails the call once they have ended, or stands among the results. */
export type OnError = "fail" | "finish" | "collect";

/** The results of many items. With `collect` they have the form of `Promise.allSettled`, with errors as they are stored. */
export type ItemResults<Result, Mode extends OnError> = Mode extends "collect" ? Settled<Result>[] : Result[];

export type Settled<Result> = { status: "fulfilled"; value: Result } | { status: "rejected"; reason: ErrorInfo };

export interface CallAllOptions {
  /** Only the nodes that have all of these. Default: every known node that the target's own `place` allows. */
  labels?: Readonly<Record<string, string>>;
  /** For each node. Default: 30,000. */
  timeoutMs?: number;
}

export const CALL_ALL_OPTIONS: OptionRules<CallAllOptions> = { ...WAIT_OPTIONS, labels: "object" };

export interface NodeIdentity {
  readonly name: string;
  readonly labels: Readonly<Record<string, string>>;
}

export interface CallEachOptions<Mode extends OnError = "fail" | "finish"> extends WaitOptions {
  /** How many calls may be under way at once. Default: all. */
  concurrency?: number;
  /** Default: `fail`. */
  onError?: Mode;
}

export const CALL_EACH_OPTIONS: OptionRules<CallEachOptions> = {
  ...WAIT_OPTIONS,
  concurrency: "number",
  onError: oneOf(["fail", "finish", "collect"]),
};

export interface AskOptions<Answer = unknown> extends WaitOptions {
  schema?: Schema<Answer> | JsonSchema;
  /** Records a `reminder` event this often, in milliseconds, until the question is answered. */
  remind?: number | { everyMs: number };
}

export const ASK_OPTIONS: OptionRules<AskOptions> = {
  ...WAIT_OPTIONS,
  schema: ["schema", "object"],
  remind: ["number", { everyMs: "number" }],
};

/** Amounts that a run adds up, such as tokens or money. `null` is an unknown amount, and makes its sum unknown. */
export type Usage = Record<string, number | null>;

export interface ChargeOptions {
  /** Inside a step: it counts only if the step fails or is cancelled before its next charge, as a call under way does. */
  provisional?: boolean;
}

export const CHARGE_OPTIONS: OptionRules<ChargeOptions> = { provisional: "boolean" };

/** The most that may be used, by the names of `Usage`. */
export type Budget = Readonly<Record<string, number>>;

export type Params = Readonly<Record<string, unknown>>;

/** State that all executors of a workflow see. Writes are committed together with the handler's sends. */
export interface SharedState {
  /** The value now, with this handler's own writes applied. The read is recorded. */
  get<T = unknown>(key: string): Promise<T | undefined>;
  set(key: string, value: unknown): void;
  /** Adds one item to a list. */
  append(key: string, item: unknown): void;
  /** Sets these fields of an object. */
  merge(key: string, fields: object): void;
  /** Adds to a number. */
  add(key: string, amount: number): void;
  delete(key: string): void;
}

/**
 * What a handler can do. After a crash or a long wait the handler starts again from its top, and the context
 * returns what it stored; so outside effects, clocks and randomness go through here.
 */
export interface Context<Out = unknown, State = unknown> {
  /** This executor's id. */
  readonly id: string;
  /** The senders: none for a run's input, and all the sources after a join. */
  readonly from: readonly string[];
  readonly runId: string;
  /** The node that runs the handler now. It is not recorded, so a replay on another node sees that one. */
  readonly node: NodeIdentity;
  /** The run that this work is for: its own, or in a keyed actor the one whose call began the chain. */
  readonly requester: Requester;
  /** In a keyed actor: the id of the message, which is its sender's choice or else made up. */
  readonly messageId: string | undefined;
  /** At the hub: the board that has sent the message, as the hub's server vouches. Unset for the hub's own messages. */
  readonly fromDomain: string | undefined;
  /** Counts from 1. A crash does not use up an attempt. */
  readonly attempt: number;
  /** When the message was first stored, by its sender's clock; and when it lapses, which is never with `keep: "latest"`. */
  readonly sentAt: number;
  readonly expiresAt: number | undefined;
  readonly params: Params;
  /** In a fork: the params that were changed, and whether it may change what other runs see. */
  readonly fork: { readonly params: Params; readonly actors: boolean } | undefined;
  /** What built-in actors were told for this run, such as its workspace. */
  readonly options: Params;
  /** Aborts when the handler is cancelled, times out, or is put away to be replayed later. */
  readonly signal: AbortSignal;
  readonly log: Logger;
  readonly shared: SharedState;
  /** This actor's own state. Changes are committed when the handler ends. */
  state: State;

  /** Offers a value to the outgoing edges. It is committed when the handler ends or reaches a wait. */
  send(value: Out, options?: SendOptions): void;
  /** Adds a result for the workflow's caller. */
  output(value: unknown): void;
  /** Records a custom event in the run's history. */
  emit(name: string, data?: unknown): void;
  /** Adds tags to the run or the keyed actor, or changes their values. They stay even if the handler then fails. */
  tag(tags: Tags): void;
  /** Tells those who follow `run.events()` now. Nothing is stored. With `replaces`, late readers of a step begin here. */
  live(name: string, data?: unknown, options?: { replaces?: boolean }): void;
  /** Adds to the run's `usage`. */
  charge(usage: Usage, options?: ChargeOptions): void;
  /**
   * Inside a step: waits until the budgets have room for what the step is likely to use, and holds that until the step
   * is stored. If nothing is left it never resolves, and whatever has that budget fails with `BUDGET_EXCEEDED`.
   */
  reserve(likely: Usage): Promise<void>;
  /** This node's own instance. */
  service<T>(service: Service<T>): T;

  /** Runs `fn` and stores its result, so that it is not run again. */
  step<T>(name: string, fn: (step: StepInfo) => T, options?: StepOptions): Promise<Awaited<T>>;
  /** Gives a message to an executor or a workflow, and waits for its return value or last output. */
  call<In, Result>(target: Actor<In, Result>, message: NoInfer<In>, options?: CallOptions): Promise<Result>;
  /** Calls `target` with each message, and gives the results in order. By default one failure cancels the other calls. */
  callEach<In, Result, Mode extends OnError = "fail" | "finish">(
    target: Actor<In, Result>,
    messages: readonly NoInfer<In>[],
    options?: CallEachOptions<Mode>,
  ): Promise<ItemResults<Result, Mode>>;
  /** Calls an executor on each known node that has these labels, and gives how that came out, by the node's name. */
  callAll<In, Result>(
    target: Actor<In, Result>,
    message: NoInfer<In>,
    options?: CallAllOptions,
  ): Promise<Record<string, Settled<Result>>>;
  /** Runs a workflow as a child, and gives all its outputs. */
  outputsOf<In, Result>(target: Actor<In, Result>, message: NoInfer<In>, options?: WaitOptions): Promise<Result[]>;

  /** Waits for a person's answer. */
  ask<Answer = unknown>(question: unknown, options?: AskOptions<Answer>): Promise<Answer>;
  /** Waits for a signal from outside. Signals that came early are taken in order. */
  receive<T = unknown>(name: string, options?: WaitOptions): Promise<T>;
  sleep(ms: number): Promise<void>;

  /** Milliseconds since 1970; the same on replay. */
  now(): number;
  /** At least 0 and below 1; the same on replay. */
  random(): number;
  /** The same on replay. */
  uuid(): string;

  /** Has this actor's `alarm` handler called at that time. It replaces the last alarm; `undefined` clears it. */
  setAlarm(at: number | undefined): void;
  /**
   * Resolves when another message is queued for this actor, or at the time `until`, so that a handler that only watches
   * something can give way. It is not recorded, and is not a wait.
   */
  needed(until?: number): Promise<void>;
  /** Resolves when the run is paused or its node drains, so that a step that only watches something can end. */
  halted(): Promise<void>;
}
