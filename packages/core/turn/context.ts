import { AsyncResource } from "node:async_hooks";
import { randomUUID } from "node:crypto";
import { TroupeError } from "../errors.ts";
import { tolerated } from "../eventual.ts";
import type { ChartReport } from "../graph/chart.ts";
import {
  type AskOptions,
  type CallAllOptions,
  type CallEachOptions,
  type CallOptions,
  CHARGE_OPTIONS,
  type ChargeOptions,
  type Context,
  type ItemResults,
  type Logger,
  type NodeIdentity,
  type OnError,
  type Params,
  SEND_OPTIONS,
  type SendOptions,
  type Settled,
  type SharedState,
  STEP_OPTIONS,
  type StepInfo,
  type StepOptions,
  type Usage,
  WAIT_OPTIONS,
  type WaitOptions,
} from "../graph/context.ts";
import { type Actor, retryProblem } from "../graph/executor.ts";
import type { Requester } from "../graph/requester.ts";
import { conform } from "../graph/schema.ts";
import { type Service, serviceFilter } from "../graph/service.ts";
import { checkTags, hasTags, type Tags } from "../graph/tags.ts";
import { checkDuration, checkName, digest, quote } from "../names.ts";
import { checkOptions } from "../options.ts";
import type { Send } from "../run/entries.ts";
import { pack, unpack } from "../values/codec.ts";
import { callAll } from "./call-all.ts";
import { ownAttempt } from "./protocol.ts";
import { sharedStateOf } from "./shared-state.ts";
import { charge, reserve } from "./spending.ts";
import { asKernel, refuseInsideStep, stepOf, type StepScope } from "./step-scope.ts";
import { attemptStep, derive, toUuid } from "./step.ts";
import type { Turn } from "./turn.ts";
import { ask, call, waitFor } from "./waits.ts";
import { watchFields } from "./watched-fields.ts";
import { WatchedPromise } from "./watched-promise.ts";

const invalid = (message: string) => new TroupeError("INVALID_ARGUMENT", message);

/** The context that a handler gets. It checks each call, and leaves storing and replay to its turn. */
export class TurnContext implements Context {
  readonly id: string;
  readonly from: readonly string[];
  readonly runId: string;
  readonly attempt: number;

  readonly #turn: Turn;
  #params: Params | undefined;
  #forkParams: Params | undefined;
  #options: Params | undefined;
  #log: Logger | undefined;
  #shared: SharedState | undefined;
  #tags: Tags | undefined;
  #emits = 0;
  #draws = 0;
  #clockUnstored = false;

  constructor(turn: Turn) {
    this.#turn = turn;
    this.id = turn.spec.id;
    this.from = [...turn.input.from];
    this.runId = turn.input.runId;
    this.attempt = ownAttempt(turn.input);
  }

  get node(): NodeIdentity {
    const { name, labels } = this.#turn.host.identity;
    return { name, labels: { ...labels } };
  }

  get requester(): Requester {
    return { ...(this.#turn.input.requester ?? { run: this.runId }) };
  }

  get fromDomain(): string | undefined {
    return this.#turn.input.fromDomain;
  }

  get messageId(): string | undefined {
    return this.#turn.input.messageId;
  }

  get sentAt(): number {
    return this.#turn.input.sentAt;
  }

  get expiresAt(): number | undefined {
    return this.#turn.input.expiresAt;
  }

  get params(): Params {
    return (this.#params ??= this.#watched(unpack(this.#turn.input.params) as Params, "params"));
  }

  #watched(fields: Params, kind: "params" | "options"): Params {
    const { varied } = this.#turn.input;
    return varied ? watchFields(fields, varied[kind], () => this.#turn.useVaried()) : fields;
  }

  get fork(): Context["fork"] {
    const { fork } = this.#turn.input;
    if (!fork) return undefined;
    // Not from `params`, since copying a value is no use of it.
    const all = (this.#forkParams ??= unpack(this.#turn.input.params) as Params);
    const changed = Object.fromEntries(fork.changed.map((name) => [name, all[name]]));
    return { params: this.#watched(changed, "params"), actors: fork.actors };
  }

  get options(): Params {
    const { options } = this.#turn.input;
    return (this.#options ??= this.#watched(options ? (unpack(options) as Params) : {}, "options"));
  }

  get signal(): AbortSignal {
    return this.#turn.abortSignal;
  }

  get log(): Logger {
    return (this.#log ??= this.#turn.host.logger().child({ run: this.runId, executor: this.id }));
  }

  get shared(): SharedState {
    return (this.#shared ??= sharedStateOf(this.#turn, (method) => refuseInsideStep(this.#turn, method)));
  }

  get state(): unknown {
    return this.#turn.state?.value;
  }

  set state(value: unknown) {
    if (!this.#turn.state) throw invalid(`${quote(this.id)} has no state: give it a state function.`);
    this.#turn.state.value = value;
  }

  // Methods are bound, so that a handler may destructure its context.

  readonly send = (value: unknown, options: SendOptions = {}): void => {
    refuseInsideStep(this.#turn, "send");
    checkOptions("ctx.send()", options, SEND_OPTIONS);
    const { to, expiresMs } = options;
    const what = `message from ${quote(this.id)}`;
    const { output } = this.#turn.spec;
    const checked = output ? conform(output, value, "INVALID_OUTPUT", `The ${what}`) : value;
    if (output && checked instanceof Promise) {
      void tolerated(checked);
      throw invalid(
        `ctx.send cannot wait for the asynchronous output schema of ${quote(this.id)}. Return the value instead.`,
      );
    }

    const send: Send = { value: pack(checked, what) };
    if (to !== undefined) send.to = [to].flat().map((target) => (typeof target === "string" ? target : target.id));
    if (expiresMs !== undefined) {
      checkDuration("expiresMs", expiresMs);
      send.expiresAt = this.#turn.host.clock.now() + expiresMs;
    }
    this.#turn.writes.add({ send });
  };

  readonly output = (value: unknown): void => {
    refuseInsideStep(this.#turn, "output");
    this.#turn.writes.add({ send: { value: pack(value, `output of ${quote(this.id)}`), output: true } });
  };

  readonly emit = (name: string, data?: unknown): void => this.#emit(name, data, {});

  readonly emitAndKeep = (name: string, data: unknown): void => this.#emit(name, data, { kept: true });

  commitChart({ transitions, calls }: ChartReport<unknown>): void {
    if (transitions.length + calls.length === 0) return;
    const what = `input of a call by ${quote(this.id)}`;
    this.#turn.chart = {
      transitions: transitions.map((each) => ({ ...each, data: pack(each.data, "transition") })),
      calls: calls.map(({ key, message }) => (message === undefined ? { key } : { key, message: pack(message, what) })),
    };
  }

  #emit(name: string, data: unknown, marks: { kept?: true }): void {
    checkName("An event's name", name);
    const numbered = !stepOf(this.#turn);
    if (numbered && this.#emits++ < (this.#turn.input.past?.emitted ?? 0)) return;
    const action = { type: "emit", name, data: pack(data, `data of the event ${quote(name)}`), numbered } as const;
    asKernel(() => this.#turn.record({ ...action, ...marks }));
  }

  readonly tag = (tags: Tags): void => {
    const known = this.#tags ?? this.#turn.input.tags;
    const added = checkTags(tags, known);
    if (hasTags(known, added)) return;
    this.#tags = { ...known, ...added };
    asKernel(() => this.#turn.record({ type: "tag", tags: added }));
  };

  readonly live = (name: string, data?: unknown, options?: { replaces?: boolean }): void => {
    if (options !== undefined) checkOptions("ctx.live()", options, { replaces: "boolean" });
    const replaces = options?.replaces;
    checkName("An event's name", name);
    const scope = stepOf(this.#turn);
    // A step's function may go on after a timeout, when nothing of it is wanted any more.
    const step = scope?.stored ? undefined : scope?.key;
    const event = { type: "live", name, data: pack(data, `data of the event ${quote(name)}`), step, replaces } as const;
    if (!this.#turn.ended || this.#turn.aborting) asKernel(() => this.#turn.host.output(event));
  };

  readonly charge = (usage: Usage, options: ChargeOptions = {}): void => {
    checkOptions("ctx.charge()", options, CHARGE_OPTIONS);
    charge(this.#turn, stepOf(this.#turn), usage, options);
  };

  readonly reserve = (likely: Usage): Promise<void> => tolerated(reserve(this.#turn, stepOf(this.#turn), likely));

  readonly service = <T>(wanted: Service<T>): T => {
    const { host, input } = this.#turn;
    const [value, filter] = [host.services.get(wanted), host.services.get(serviceFilter)];
    return filter ? (filter(wanted.name, value, { seed: input.identity.run, options: this.options }) as T) : value;
  };

  get storedCalls(): string[] {
    const { completions = [], waiting = [] } = this.#turn.input.past ?? {};
    return [...completions.map(({ key }) => key), ...waiting];
  }

  get failedMessages(): { id: string; code: string; kept: unknown[] }[] {
    return (this.#turn.input.failed ?? []).map(({ id, code, kept }) => ({ id, code, kept: kept.map(unpack) }));
  }

  get ownWork(): Requester {
    const { messageTask: task } = this.#turn.input;
    return { run: this.runId, ...(task !== undefined && { task }) };
  }

  readonly step = <T>(name: string, fn: (step: StepInfo) => T, options: StepOptions = {}): Promise<Awaited<T>> =>
    this.#watch(() => this.#runStep(name, fn, options));

  #watch<T>(start: (promise: WatchedPromise<unknown>) => Promise<unknown>): Promise<T> {
    return WatchedPromise.watch(this.#turn.races, start) as Promise<T>;
  }

  async #runStep(name: string, fn: (step: StepInfo) => unknown, options: StepOptions): Promise<unknown> {
    checkName("A step's name", name);
    checkOptions("ctx.step()", options, STEP_OPTIONS);
    const problem = typeof fn === "function" ? retryProblem(options.retry) : "it needs a function to run";
    if (problem) throw invalid(`The step ${quote(name)}: ${problem}.`);
    if (options.timeoutMs !== undefined) checkDuration("timeoutMs", options.timeoutMs);

    const turn = this.#turn;
    const outer = stepOf(this.#turn);
    const input = options.input === undefined ? undefined : fingerprint(options.input, name);
    const step = { name, fn, options, input, nested: outer !== undefined };
    const key = outer ? nestedKey(outer, name) : turn.keyFor(`step:${name}`);
    turn.host.observe?.(key, { kind: "step", input });
    // An attempt may be started by the kernel, later, and still runs in the handler's own context.
    const context = new AsyncResource("troupe.step");
    const outcome = asKernel(() =>
      turn.request(key, outer ? "nested" : "step", (operation) => {
        const attempt = () => void context.runInAsyncScope(attemptStep, undefined, turn, step, operation);
        // A step may act on the time that the handler read, so replay must be sure to read the same.
        if (!this.#clockUnstored) return attempt();
        turn.afterStoring(() => {
          this.#clockUnstored = false;
          attempt();
        });
      }),
    );
    const { value } = await outcome;
    return value && unpack(value);
  }

  readonly call = <In, Result>(target: Actor<In, Result>, message: In, options: CallOptions = {}): Promise<Result> =>
    this.#watch(() => call(this.#turn, "one", target, [message], options));

  readonly callEach = <In, Result, Mode extends OnError = "fail" | "finish">(
    target: Actor<In, Result>,
    messages: readonly In[],
    options: CallEachOptions<Mode> = {},
  ) => this.#watch<ItemResults<Result, Mode>>(() => call(this.#turn, "each", target, messages, options));

  readonly callAll = <In, Result>(
    target: Actor<In, Result>,
    message: In,
    options: CallAllOptions = {},
  ): Promise<Record<string, Settled<Result>>> => this.#watch(() => callAll(this.#turn, this, target, message, options));

  readonly outputsOf = <In, Result>(target: Actor<In, Result>, message: In, options: WaitOptions = {}) =>
    this.#watch<Result[]>(() => call(this.#turn, "outputs", target, [message], options));

  readonly ask = <Answer>(question: unknown, options: AskOptions<Answer> = {}): Promise<Answer> =>
    this.#watch((promise) => ask(this.#turn, question, options, promise));

  readonly receive = <T>(name: string, options: WaitOptions = {}): Promise<T> => {
    refuseInsideStep(this.#turn, "receive");
    checkOptions("ctx.receive()", options, WAIT_OPTIONS);
    const { timeoutMs } = options;
    checkName("A signal's name", name);
    const key = this.#turn.keyFor(`receive:${name}`);
    this.#turn.races.checkReceive(this.id, key, name);
    return this.#watch((promise) => waitFor(this.#turn, key, { kind: "signal", name }, timeoutMs, promise));
  };

  readonly sleep = (ms: number): Promise<void> => {
    refuseInsideStep(this.#turn, "sleep");
    checkDuration("The time to sleep", ms);
    return this.#watch((promise) => waitFor(this.#turn, this.#turn.keyFor("sleep:"), { kind: "sleep" }, ms, promise));
  };

  // Inside a step these need no record, since only the step's result is ever replayed.

  readonly now = (): number => {
    const { host, input } = this.#turn;
    if (stepOf(this.#turn)) return host.clock.now();
    const reading = this.#turn.clockReads++;
    const recorded = input.past?.clock[reading];
    if (recorded !== undefined) return recorded;
    const time = host.clock.now();
    this.#turn.record({ type: "clock", time });
    this.#clockUnstored = true;
    return time;
  };

  readonly random = (): number => (stepOf(this.#turn) ? Math.random() : this.#draw().readUIntBE(0, 6) / 2 ** 48);

  readonly uuid = (): string => (stepOf(this.#turn) ? randomUUID() : toUuid(this.#draw()));

  #draw(): Buffer {
    const { seed, randomSeed = seed, task } = this.#turn.input;
    return derive(randomSeed, task, this.#draws++);
  }

  readonly setAlarm = (at: number | undefined): void => {
    refuseInsideStep(this.#turn, "setAlarm");
    if (!this.#turn.spec.alarm) throw invalid(`${quote(this.id)} has no alarm handler.`);
    if (at !== undefined) checkDuration("An alarm's time", at);
    this.#turn.alarm = at ?? null;
  };

  readonly needed = (until?: number): Promise<void> => this.#turn.needed(until);

  readonly halted = (): Promise<void> => this.#turn.halted();
}

/** The keys of the calls that a handler's past holds. With them, a built-in actor can replay what an older release did. */
export const storedCalls = (ctx: Context): string[] => (ctx as Partial<TurnContext>).storedCalls ?? [];

/** Emits an event. If the keyed actor's message then fails, the next handler finds its data among `failedMessages`. */
export const emitAndKeep = (ctx: Context, name: string, data: unknown): void =>
  (ctx as TurnContext).emitAndKeep(name, data);

/** Has a statechart's transitions and background calls stored together with its state, as the handler ends. */
export const commitChart = (ctx: Context, report: ChartReport<unknown>): void =>
  (ctx as TurnContext).commitChart(report);

/** The keyed actor's messages that have failed since its last that did not, oldest first. */
export const failedMessages = (ctx: Context): TurnContext["failedMessages"] => (ctx as TurnContext).failedMessages;

/** What the handler is a part of, whoever asked for it: its run, or its keyed actor's present message. */
export const ownWork = (ctx: Context): Requester => (ctx as TurnContext).ownWork;

const fingerprint = (input: unknown, step: string) =>
  digest(pack(input, `input of the step ${quote(step)}`)).slice(0, 11);

function nestedKey(outer: StepScope, name: string): string {
  const occurrence = (outer.nested ??= new Map<string, number>()).get(name) ?? 0;
  outer.nested.set(name, occurrence + 1);
  return `${outer.key}/${name}#${occurrence}`;
}
