import { describeError, interruptedError, reviveError, TroupeError } from "../errors.ts";
import type { ChartReport } from "../graph/chart.ts";
import type { Executor, ExecutorSpec } from "../graph/executor.ts";
import { limitKeysOf } from "../graph/limits.ts";
import { choosePlace } from "../graph/place.ts";
import { conform } from "../graph/schema.ts";
import { quote } from "../names.ts";
import type { Action, Completed, Failed, Progress, WaitRequest } from "../run/entries.ts";
import type { Completion } from "../run/state.ts";
import { microtask } from "../ticks.ts";
import { pack, type Packed, unpack } from "../values/codec.ts";
import { Causes } from "./causes.ts";
import { TurnContext } from "./context.ts";
import type { ActorMemory, Findings, TurnControl, TurnHost, TurnInput, TurnRunner, TurnSignal } from "./protocol.ts";
import { Races } from "./races.ts";
import { type Operation, Replay } from "./replay.ts";
import { asKernel, runAsHandler } from "./step-scope.ts";
import { TurnState } from "./turn-state.ts";
import type { WatchedPromise } from "./watched-promise.ts";
import { TurnWrites } from "./writes.ts";

/** A handler that seems to have left its recorded path gets this long, in case it is only awaiting something else. */
const DIVERGENCE_GRACE_MS = 1000;

/** It has no stack, which would cost more than the rest of a short turn, and would show only the kernel. */
function endedError(executor: string): TroupeError {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  const error = new TroupeError("CANCELLED", `The handler of ${quote(executor)} has ended.`);
  Error.stackTraceLimit = stackTraceLimit;
  return error;
}

/** One run of a handler. It gathers what the handler does into reports, of which one at a time is on its way. */
export class Turn implements TurnControl {
  readonly spec: ExecutorSpec;
  readonly state: TurnState | undefined;
  readonly writes: TurnWrites;
  /** Whether there may be another attempt, by its own `retry` or by a caller's. */
  readonly mayRetry: boolean;
  /** How often the handler has read the clock. */
  clockReads = 0;
  alarm: number | null | undefined;
  chart: ChartReport<Packed> | undefined;
  /** The run's, as of the last value that the handler was given. */
  secretMarks: string[] | undefined;
  ended = false;
  /** Set once it has been asked to stop. */
  interruption: TroupeError | undefined;
  /** While the listeners of its signal run, which may still tell a live event. */
  aborting = false;

  #replay: Replay | undefined;
  #races: Races | undefined;
  #occurrences: Map<string, number> | undefined;
  #causes: Causes | undefined;
  #actions: Action[] = [];
  #reportOnItsWay = false;
  #reportedBlockedAt: number | undefined;
  #whenStored: (() => void)[] = [];
  #tickScheduled = false;
  #divergenceTimer: NodeJS.Timeout | undefined;
  #controller: AbortController | undefined;
  #stepsController: AbortController | undefined;
  #endReason: Error | undefined;
  /** In a trial: whether the handler has yet to use anything that is varied, or has just done so. */
  #varied: "unused" | "unreported" | undefined;
  #hasMail: boolean;
  #onMail: (() => void)[] = [];
  #onHalt: (() => void)[] | undefined;

  constructor(
    executor: Executor,
    readonly input: TurnInput,
    memory: ActorMemory | undefined,
    readonly host: TurnHost,
  ) {
    this.spec = executor.spec;
    this.state = memory && this.spec.state && new TurnState(this.spec, memory);
    this.mayRetry = this.spec.retry !== undefined || input.resumable === true;
    this.writes = new TurnWrites(input.past);
    this.#hasMail = input.mail ?? false;
    // What outlives its turn, as a machine does, could read a param where no turn sees it.
    if (input.varied) this.#varied = this.spec.dispose ? "unreported" : "unused";
    this.secretMarks = input.secretMarks;
    if (input.interrupted) this.interruption = interruptedError(this.spec.id);
  }

  /** Made on first use, since most handlers make no stored call. */
  get replay(): Replay {
    return (this.#replay ??= new Replay(this.input.past));
  }

  get races(): Races {
    return (this.#races ??= new Races(this.replay, () => this.#scheduleTick()));
  }

  get abortSignal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#endReason) this.#controller.abort(this.#endReason);
    return this.#controller.signal;
  }

  /** A keyed actor's steps are also aborted by an interrupt, after which its handler goes on. */
  get stepSignal(): AbortSignal {
    if (!this.input.interruptible) return this.abortSignal;
    this.#stepsController ??= new AbortController();
    const reason = this.#endReason ?? this.interruption;
    if (reason) this.#stepsController.abort(reason);
    return this.#stepsController.signal;
  }

  async run(): Promise<void> {
    if (this.ended) return;
    this.host.output({ type: "began" });
    try {
      const { spec, input, state } = this;
      let message = input.message && unpack(input.message);
      if (input.message && spec.input) {
        message = await conform(spec.input, message, "INVALID_INPUT", `The message for ${quote(spec.id)}`);
      }
      if (input.findsLimitKeys ?? input.findsPlace) {
        const place = input.findsPlace && choosePlace(spec, message);
        return this.#yield({
          found: { keys: input.message ? limitKeysOf(spec, message) : {}, ...(place && { place }) },
        });
      }
      const refusal = state && (await state.open());
      if (refusal !== undefined) return this.#yield({ refusal });
      if (this.ended) return;

      let returned = await runAsHandler(this, () => this.#handle(message));
      if (this.ended) return;
      const diverged = input.past && this.replay.divergence(spec.id);
      if (diverged) throw diverged;
      const returns = returned !== undefined;
      if (returns && spec.output) {
        returned = await conform(spec.output, returned, "INVALID_OUTPUT", `The result of ${quote(spec.id)}`);
      }
      const result = returns ? pack(returned, `result of ${quote(spec.id)}`) : undefined;
      this.#finish(this.#completed(result, state && (await state.changes())));
    } catch (error) {
      this.#fail(error);
    }
  }

  #fail(error: unknown): void {
    const redo = (this.#causes ?? new Causes()).redoAfter(error);
    this.#finish({ type: "failed", error: describeError(error), redo });
  }

  /** An error that the handler has left uncaught fails it, if it is still at work. */
  blame(error: unknown): void {
    if (!this.ended) return this.#fail(error);
    const about = { run: this.input.runId, executor: this.spec.id, err: reviveError(describeError(error)) };
    this.host.logger().error(about, "A handler that has ended left an error uncaught.");
  }

  #handle(message: unknown): unknown {
    const { spec, input, host } = this;
    const ctx = new TurnContext(this);
    if (input.message && !input.endedCall && spec.tags) ctx.tag(spec.tags(message));
    const handler = () => {
      if (input.endedCall) return spec.chart?.callEnded(input.endedCall, message, ctx);
      return input.message ? spec.execute(message, ctx) : spec.alarm?.(ctx);
    };
    if (host.interceptors.length === 0) return handler();
    const call = { executor: spec.id, message, ctx, task: input.identity, abortReason: () => this.#endReason };
    return host.interceptors.reduceRight(
      (inner, each) => (each.handler ? async () => await each.handler?.({ ...call }, inner) : inner),
      async () => await handler(),
    )();
  }

  #completed(value: Packed | undefined, patches: Packed | undefined): Completed {
    const report: Completed = { type: "completed" };
    if (value && this.input.called) report.result = value;
    else if (value) this.writes.add({ send: { value } });
    if (patches) report.patches = patches;
    const writes = this.writes.takeLast();
    if (writes) report.writes = writes;
    if (this.alarm !== undefined) report.alarm = this.alarm;
    if (this.chart) report.chart = this.chart;
    return report;
  }

  #finish(report: Completed | Failed): void {
    if (this.ended) return;
    this.#races?.giveBackSignals(this.#actions);
    if (this.#actions.length > 0) report.actions = this.#actions;
    if (this.#varied === "unused") report.unvaried = true;
    const isListenedTo = this.#controller ?? this.#stepsController;
    this.#end(isListenedTo && endedError(this.spec.id));
    this.host.output(report);
  }

  abort(reason: Error): void {
    if (!this.ended) this.#end(reason);
  }

  /** Whatever the handler still awaits from the context is never settled, so it simply stops there. */
  #end(reason: Error | undefined): void {
    this.ended = true;
    this.#endReason = reason;
    clearTimeout(this.#divergenceTimer);
    this.aborting = true;
    // Its listeners are the handler's code.
    if (this.#controller) runAsHandler(this, () => this.#controller?.abort(reason));
    if (this.#stepsController) runAsHandler(this, () => this.#stepsController?.abort(reason));
    this.aborting = false;
  }

  signal(signal: TurnSignal): void {
    if (signal.type === "complete") {
      this.secretMarks = signal.secretMarks ?? this.secretMarks;
      this.replay.receive(signal.completion);
    } else if (signal.type === "halt") {
      this.replay.halted = true;
      for (const resolve of this.#onHalt?.splice(0) ?? []) resolve();
    } else if (signal.type === "interrupt") {
      this.interruption ??= interruptedError(this.spec.id);
      runAsHandler(this, () => this.#stepsController?.abort(this.interruption));
    } else if (signal.type === "stored") this.#reportOnItsWay = false;
    else {
      this.#hasMail = true;
      for (const resolve of this.#onMail.splice(0)) resolve();
    }
    this.#scheduleTick();
  }

  needed(until: number | undefined): Promise<void> {
    const { clock } = this.host;
    return new Promise((resolve) => {
      if (this.#hasMail) return resolve();
      this.#onMail.push(resolve);
      if (until === undefined || this.ended) return;
      this.abortSignal.addEventListener("abort", clock.after(until - clock.now(), resolve));
    });
  }

  halted(): Promise<void> {
    return new Promise((resolve) => (this.replay.halted ? resolve() : void (this.#onHalt ??= []).push(resolve)));
  }

  /** It is reported at once, since even the time that the handler takes from here on may decide what others do. */
  useVaried(): void {
    if (this.#varied !== "unused") return;
    this.#varied = "unreported";
    this.#scheduleTick();
  }

  /** Names the next call of this kind and name. */
  keyFor(name: string): string {
    const occurrence = (this.#occurrences ??= new Map<string, number>()).get(name) ?? 0;
    this.#occurrences.set(name, occurrence + 1);
    return `${name}#${occurrence}`;
  }

  record(action: Action): void {
    this.#actions.push(action);
    this.#scheduleTick();
  }

  /** Runs `then` once everything recorded so far is stored. */
  afterStoring(then: () => void): void {
    this.#whenStored.push(then);
    this.#scheduleTick();
  }

  /** Waits for a stored call's outcome, and throws its error. `start` is called only if there is none yet. */
  request(
    key: string,
    kind: "step" | "nested" | "other",
    start: (operation: Operation) => void,
    onMade?: (operation: Operation) => void,
  ): Promise<Completion> {
    const causes = kind === "nested" ? undefined : (this.#causes ??= new Causes());
    return new Promise((resolve, reject) => {
      if (this.ended) return;
      const settle = (completion: Completion) => {
        const error = completion.error && reviveError(completion.error);
        if (kind !== "nested") this.state?.unguarded.beforeBurst();
        causes?.settled(key, error);
        this.#races?.settled(key);
        if (error) reject(error);
        else resolve(completion);
      };
      const haltable = kind === "step";
      const operation: Operation = {
        key,
        haltable,
        waiting: false,
        failures: 0,
        settle,
        start: () => start(operation),
      };
      causes?.called(key, this.clockReads);
      this.#races?.called(key);
      onMade?.(operation);
      this.replay.request(operation);
      this.#scheduleTick();
    });
  }

  /** Opens a wait, and commits with it what the handler has written. With `promise`, it is withdrawn if that loses a race. */
  async wait(
    key: string,
    request: WaitRequest,
    timeoutMs: number | undefined,
    promise?: WatchedPromise<unknown>,
  ): Promise<unknown> {
    this.host.observe?.(key, request);
    // A keyed actor is given the params, and reads them in a run of its own.
    if (request.kind === "call" && request.target.in === "actor") this.useVaried();
    const open = (operation: Operation) => {
      operation.waiting = true;
      this.#commitWrites();
      this.record({ type: "wait", key, request, ...(timeoutMs !== undefined && { timeoutMs }) });
    };
    const track = promise && ((operation: Operation) => this.races.track(operation, request, promise));
    const { value } = await this.request(key, "other", open, track);
    return value && unpack(value);
  }

  #commitWrites(): void {
    const action = this.writes.takeAction();
    if (action) this.#actions.push(action);
  }

  /** A tick comes after all microtasks, when the handler has gone as far as it can. */
  #scheduleTick(): void {
    if (this.#tickScheduled || this.ended) return;
    this.#tickScheduled = true;
    asKernel(() =>
      setImmediate(() => {
        this.#tickScheduled = false;
        if (!this.ended) this.#tick();
      }),
    );
  }

  #tick(): void {
    const { replay } = this;
    const advanced = this.#races?.takeUpWanted() || replay.advance() || this.#races?.takeUpLeftBehind();
    if (advanced) this.#scheduleTick();
    this.#watchForDivergence(!advanced && replay.stuck);
    if (this.#reportOnItsWay) return;

    this.#races?.withdrawLosers(this.#actions);

    const blockedAt = !advanced && replay.blocked ? replay.seen : undefined;
    // It may have written since it opened the wait that it now awaits.
    if (blockedAt !== undefined && this.replay.inWait) this.#commitWrites();
    // The coordinator counts a handler as awake once it has sent it a completion; any other waking must be reported.
    const wokeUnasked = !advanced && blockedAt === undefined && this.#reportedBlockedAt === replay.seen;
    const hasNews = this.#actions.length > 0 || wokeUnasked || this.#varied === "unreported";
    if (hasNews || (blockedAt !== undefined && blockedAt !== this.#reportedBlockedAt)) {
      const actions = this.#actions;
      this.#actions = [];
      this.#reportOnItsWay = true;
      this.#reportedBlockedAt = blockedAt;
      const report: Progress = { type: "progress", actions, ...(blockedAt !== undefined && { blockedAt }) };
      if (this.#varied === "unused") report.unvaried = true;
      else this.#varied = undefined;
      this.host.output(report);
    } else if (this.#whenStored.length > 0) {
      for (const then of this.#whenStored.splice(0)) then();
    } else if (!advanced && replay.resting) {
      this.#yield();
    }
  }

  #yield(why?: { found?: Findings; refusal?: string }): void {
    if (this.ended) return;
    this.#end(new TroupeError("CANCELLED", `${quote(this.spec.id)} was put away, and will be replayed.`));
    this.host.output({ type: "yielded", ...why });
  }

  #watchForDivergence(stuck: boolean): void {
    if (!stuck) {
      clearTimeout(this.#divergenceTimer);
      this.#divergenceTimer = undefined;
      return;
    }
    this.#divergenceTimer ??= setTimeout(() => {
      this.#divergenceTimer = undefined;
      const diverged = this.replay.divergence(this.spec.id);
      if (diverged) this.#finish({ type: "failed", error: describeError(diverged) });
    }, DIVERGENCE_GRACE_MS);
  }
}

export const runInline: TurnRunner = (executor, input, memory, host) => {
  const turn = new Turn(executor, input, memory, host);
  // Not at once: the caller must hold the control before the first output.
  microtask(() => turn.run());
  return turn;
};
