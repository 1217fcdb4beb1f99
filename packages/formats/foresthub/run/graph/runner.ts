import { isRepeat, noteMessage, type TopicHistory } from "#actors/mqtt";
import { type Actor, type Context, executor, type Executor, type Failure, type Workflow } from "#core";
import { QUEUE_LENGTH } from "../../api/references.ts";
import type { Program } from "../program.ts";
import { report } from "../services/report.ts";
import type { Loss } from "../session/inbox.ts";
import { sessions } from "../session/sessions.ts";
import { Frame } from "./frame.ts";
import { type PassMessage, type PassEnd, type ForestHubNodeError, placeOf, variablesOf } from "./graph.ts";
import { advance, arm, type Countdown, nextDue, startTimers } from "./timers.ts";
import { emptyScope, type QueuedEvent, type ScopeData } from "./variables.ts";

const RUNNER = "runner";

/** All that outlives a pass. */
export interface RunnerState {
  /** As it was when the last pass ended. */
  scope: ScopeData;
  busy: boolean;
  queue: QueuedEvent[];
  countdowns: Map<string, Countdown>;
  listenedAt: number;
  /** Of the last MQTT messages, which a broker sends again if a crash kept their acknowledgement from it. */
  receipts: string[];
  /** By trigger, what its MQTT topics have carried. */
  topics?: Map<string, TopicHistory>;
  /** By trigger. */
  dropped: Map<string, number>;
  lastError?: ForestHubNodeError & { at: number };
}

type RunnerContext = Context<unknown, RunnerState>;

/** A pass that is over sooner than this is not worth listening through. */
const LISTEN_AFTER_MS = 25;
/** An alarm keeps a run open that has nothing else to wait for. */
const LONGEST_REST_MS = 86_400_000;
const REMEMBERED_RECEIPTS = 32;
const REOPEN = { attempts: Infinity, delayMs: 2000, factor: 1 };

/** One turn of the executor that holds the queue, and gives its events to the main graph one at a time. */
class Runner {
  readonly #state: RunnerState;

  constructor(
    private readonly program: Program,
    private readonly mainGraph: Workflow,
    private readonly ctx: RunnerContext,
  ) {
    this.#state = ctx.state;
  }

  /** Without anything to hold open, the run leaves memory between its timers. */
  get #listens(): boolean {
    const { parts, resources, environment } = this.program;
    const held = parts.length + resources.lines.size + resources.brokers.length + resources.memory.length;
    return !this.#isFork && (held > 0 || environment.transports !== undefined);
  }

  /** A fork must not take its parent's events. It works off the queue that it was given, and ends. */
  get #isFork(): boolean {
    return this.ctx.fork !== undefined;
  }

  async start(): Promise<void> {
    const { ctx, program } = this;
    const now = await ctx.step("open", ({ signal }) =>
      ctx.service(sessions).use(ctx, { program, signal, fresh: true }, () => ctx.now()),
    );
    const frame = new Frame(ctx, program, RUNNER, emptyScope());
    frame.declare(program.main);
    const { entry } = program.main;
    const queue = entry === undefined ? [] : [{ trigger: entry }];
    Object.assign(this.#state, { scope: frame.scope, queue, countdowns: startTimers(program.timers, now) });
    this.#state.listenedAt = now;
    return this.#carryOn(now);
  }

  /** Stores what the devices and brokers have sent. It gives way to the end of a pass, a timer or a halt. */
  async listen(): Promise<void> {
    const { ctx, program } = this;
    if (!this.#listens) return this.#carryOn(ctx.now());
    const [room, until] = [QUEUE_LENGTH - this.#state.queue.length, nextDue(this.#state.countdowns)];
    const { mark, events, losses, now } = await ctx.step(
      "listen",
      ({ signal }) =>
        ctx.service(sessions).use(ctx, { program, signal }, async (session) => {
          await session.listen();
          const giveWay = Promise.race([ctx.needed(), ctx.halted()]);
          await session.inbox.wait({ room, until, now: () => ctx.now(), giveWay, signal });
          return { ...session.inbox.peek(room), now: ctx.now() };
        }),
      { retry: REOPEN },
    );
    ctx.service(sessions).find(ctx)?.inbox.confirm(mark);
    for (const event of events) this.#admit(event);
    for (const loss of losses) this.#count(loss);
    this.#state.listenedAt = now;
    return this.#carryOn(now);
  }

  #admit({ receipt, sighting, ...event }: QueuedEvent): void {
    const { queue, receipts } = this.#state;
    if (receipt) {
      const id = `${event.trigger}:${receipt.id}`;
      if (receipt.repeated && receipts.includes(id)) return;
      if (receipts.push(id) > REMEMBERED_RECEIPTS) receipts.shift();
    }
    if (sighting) {
      const topics = (this.#state.topics ??= new Map<string, TopicHistory>());
      if (!topics.has(event.trigger)) topics.set(event.trigger, new Map());
      const history = topics.get(event.trigger) as TopicHistory;
      const repeated = isRepeat(history, sighting);
      noteMessage(history, sighting);
      if (repeated) return;
    }
    queue.push(event);
  }

  async endPass({ scope, arm: delay, error, variables }: PassEnd): Promise<void> {
    const { ctx } = this;
    const state = this.#state;
    const { raised, overflow } = scope;
    state.scope = { ...scope, raised: [], overflow: 0 };
    state.busy = false;
    if (variables) {
      await ctx.service(sessions).finish(ctx);
      ctx.setAlarm(undefined);
      return ctx.output(variables);
    }

    const now = ctx.now();
    if (error) {
      state.lastError = { ...error, at: now };
      ctx.emit("edge.error", error);
    }
    // Crossings have room of their own, so that a flood from outside cannot crowd them out.
    const room = Math.max(0, 2 * QUEUE_LENGTH - state.queue.length);
    state.queue.push(...raised.slice(0, room));
    const lost = raised.slice(room).length + overflow;
    const last = raised.at(-1);
    if (last && lost > 0) this.#count({ trigger: last.trigger, count: lost, reason: "The queue was full." });

    const timer = this.program.timers.find(({ id }) => id === delay);
    if (timer && !arm(state.countdowns, timer, now)) {
      this.#count({ trigger: timer.id, count: 1, reason: "It was counting, and had one more to count." }, "debug");
    }
    return this.#carryOn(now);
  }

  #count(loss: Loss, level: "debug" | "warn" = "warn"): void {
    const { trigger, count, reason } = loss;
    const { dropped } = this.#state;
    dropped.set(trigger, (dropped.get(trigger) ?? 0) + count);
    if (level === "warn") this.ctx.emit("edge.dropped", loss);
    report(this.program, this.ctx.log, level, `Dropped ${count} for node "${trigger}". ${reason}`, { trigger, count });
  }

  #fireTimers(now: number): void {
    const { countdowns, queue } = this.#state;
    const soonestFirst = (a: { id: string }, b: { id: string }) =>
      (countdowns.get(a.id)?.due ?? 0) - (countdowns.get(b.id)?.due ?? 0);
    for (const timer of this.program.timers.toSorted(soonestFirst)) {
      const { fires, missed } = advance(countdowns, timer, now);
      // Ticks do not pile up behind a slow pass.
      const stale = fires && timer.kind === "ticker" && queue.some(({ trigger }) => trigger === timer.id);
      if (fires && !stale) queue.push({ trigger: timer.id });
      const count = missed + Number(stale);
      const level = timer.kind === "alarm" ? "warn" : "debug";
      if (count > 0) this.#count({ trigger: timer.id, count, reason: "Its time had passed." }, level);
    }
  }

  async #carryOn(now: number): Promise<void> {
    const { ctx } = this;
    const state = this.#state;
    if (!this.#isFork) this.#fireTimers(now);
    const event = state.busy ? undefined : state.queue.shift();
    if (event) {
      state.busy = true;
      ctx.send({ scope: state.scope, event } satisfies PassMessage, { to: this.mainGraph });
    }

    if (this.#isFork) {
      ctx.setAlarm(undefined);
      if (!state.busy) ctx.output(await variablesOf(new Frame(ctx, this.program, RUNNER, state.scope)));
      return;
    }
    if (this.#listens && state.busy) return ctx.setAlarm(Math.min(state.listenedAt, now) + LISTEN_AFTER_MS);
    if (!this.#listens) return ctx.setAlarm(Math.min(nextDue(state.countdowns), now + LONGEST_REST_MS));
    ctx.setAlarm(undefined);
    ctx.send("listen", { to: RUNNER });
  }
}

/** A fault that no node could catch, such as a value too large to store, undoes its pass. */
function undone({ error, message }: Failure<PassMessage>): PassEnd {
  return { scope: message.scope, error: { node: error.executor ?? RUNNER, code: error.code, message: error.message } };
}

export function runnerOf(program: Program, mainGraph: Workflow, uses: Actor[]): Executor<unknown, never> {
  return executor({
    id: RUNNER,
    place: placeOf(program),
    uses,
    state: (): RunnerState => ({
      scope: emptyScope(),
      busy: false,
      queue: [],
      countdowns: new Map(),
      listenedAt: 0,
      receipts: [],
      dropped: new Map(),
    }),
    execute(message: unknown, ctx: RunnerContext) {
      const runner = new Runner(program, mainGraph, ctx);
      const [sender] = ctx.from;
      if (sender === undefined) return runner.start();
      if (sender === RUNNER) return runner.listen();
      const end = message as PassEnd | Failure<PassMessage>;
      return runner.endPass("scope" in end ? end : undone(end));
    },
    alarm: (ctx) => new Runner(program, mainGraph, ctx).listen(),
  });
}
