import {
  type BoundTrigger,
  type Context,
  executor,
  type Executor,
  messageOf,
  type Overflow,
  removeFromCatalog,
  storedCalls,
} from "#core";

export interface TriggerCounts {
  /** Firings that started a run. */
  fired: number;
  /** Firings that `overflow` dropped, and ticks that met a full queue. */
  skipped: number;
  /** Ticks that no node fired. */
  missed: number;
  /** Events that the workflow's input schema or a full queue turned away. */
  refused: number;
  overflow?: Overflow;
  /** The last run that it started. Times are milliseconds since 1970. */
  lastRun?: { id: string; at: number };
  lastRefusal?: { reason: string; at: number };
}

interface Firing {
  type: "fired";
  runId: string;
  event: unknown;
  bytes: number;
  scheduledAt?: number;
}

export type FiringsMessage =
  Firing | { type: "refused"; reason: string; scheduledAt?: number } | { type: "hosted"; at: number };

export interface FiringsState {
  counts: TriggerCounts;
  /** By run id, the oldest first. */
  queue: Record<string, Firing>;
  queuedBytes: number;
  /** The run that `overflow` waits for. */
  busy?: string;
  /** Each tick in this span has either come or been counted as missed. */
  counted?: { after: number; until: number };
}

/** What the actor needs of the node that hosts it. */
export interface FiringsHost {
  readonly trigger: BoundTrigger;
  /** Starts the run unless it exists. Gives the reason if the workflow refuses the event. */
  start(runId: string, event: unknown): Promise<string | undefined>;
  status(runId: string): Promise<"absent" | "busy" | "ended">;
  startedAt(runId: string): Promise<number | undefined>;
}

interface Noted {
  overflow?: Overflow;
  ticks: number;
}

type FiringsContext = Context<unknown, FiringsState>;

const MAX_QUEUED = 1000;
const MAX_QUEUED_MIB = 32;
const QUEUE_IS_FULL = `The trigger's queue is full: it holds ${MAX_QUEUED} events or ${MAX_QUEUED_MIB} MiB.`;
const SOONEST_LOOK_MS = 20;
const LATEST_LOOK_MS = 10_000;
const UNTIL_IT_WORKS = { retry: { attempts: Infinity, delayMs: 1000, factor: 1 } };

/** A run that began less than this before a firing was sent is that firing's own, whatever the nodes' clocks say. */
const CLOCK_SKEW_MS = 60_000;

const FIRINGS_KEY = "firings";

export const noFirings = (): FiringsState => ({
  counts: { fired: 0, skipped: 0, missed: 0, refused: 0 },
  queue: {},
  queuedBytes: 0,
});

/** One turn of a trigger's actor. */
class Firings {
  readonly #state: FiringsState;

  constructor(
    private readonly host: FiringsHost,
    private readonly ctx: FiringsContext,
  ) {
    this.#state = ctx.state;
  }

  async take(message: FiringsMessage): Promise<string | undefined> {
    if (message.type === "fired" && (await this.#startAtOnce(message))) return undefined;
    const { overflow } = await this.#note(message, (look) => this.ctx.step("note", look));
    if (message.type === "refused") this.#refuse(message.reason);
    if (message.type !== "fired" || (await this.#isRepeat(message))) return undefined;

    await this.advance();
    if (!overflow || !this.#state.busy) return void (await this.#start(message));
    const refusal = this.#overflow(message, overflow);
    this.#watch();
    return refusal;
  }

  /**
   * With no `overflow`, a firing needs no stored step, since starting its run again does nothing. That spares three
   * synced writes. Gives false if the firing must take the way that has steps, which tries until the store works.
   */
  async #startAtOnce(firing: Firing): Promise<boolean> {
    const { ctx, host } = this;
    const { busy, queue } = this.#state;
    if (host.trigger.overflow || busy || Object.keys(queue).length + storedCalls(ctx).length > 0) return false;
    let isRepeat: boolean, refusal: string | undefined;
    try {
      const startedAt = firing.scheduledAt === undefined ? await host.startedAt(firing.runId) : undefined;
      isRepeat = startedAt !== undefined && startedAt < ctx.sentAt - CLOCK_SKEW_MS;
      if (!isRepeat) refusal = await host.start(firing.runId, firing.event);
    } catch {
      return false;
    }
    await this.#note(firing, (look) => look());
    if (!isRepeat) this.#count(firing.runId, refusal);
    return true;
  }

  /** Starts what waits, if the busy run has ended. */
  async advance(): Promise<void> {
    const state = this.#state;
    if (state.busy && (await this.#status(state.busy)) !== "busy") delete state.busy;
    for (const runId of Object.keys(state.queue)) {
      if (state.busy) break;
      await this.#start(this.#dequeue(runId));
    }
    this.#watch();
  }

  /**
   * Counts the ticks up to the message's time as missed, and takes back the one that it stands for. So the count comes
   * right in whatever order the nodes' messages arrive.
   */
  async #note(message: FiringsMessage, keep: (look: () => Promise<Noted>) => Promise<Noted>): Promise<Noted> {
    const { overflow } = this.host.trigger;
    const { counts, counted } = this.#state;
    const time = message.type === "hosted" ? message.at : message.scheduledAt;
    const came = message.type === "hosted" ? 0 : 1;
    const span = time === undefined ? undefined : { after: time - came, until: time };
    const known = counted ? { ...counted } : span && { after: span.after, until: span.after };

    // A turn that has steps must keep this too, since it may be replayed by a node whose code says otherwise.
    const noted = await keep(async () => {
      if (!span || !known) return { overflow, ticks: 0 };
      const earlier = await this.#countTicks(span.after, known.after);
      return { overflow, ticks: earlier + (await this.#countTicks(known.until, span.until)) };
    });
    if (span && known) {
      counts.missed = Math.max(0, counts.missed + noted.ticks - came);
      this.#state.counted = { after: Math.min(known.after, span.after), until: Math.max(known.until, span.until) };
    }
    if (noted.overflow) counts.overflow = noted.overflow;
    else delete counts.overflow;
    return noted;
  }

  /** A fault in the counting must not cost the firing its run. */
  async #countTicks(after: number, until: number): Promise<number> {
    try {
      return (after < until && (await this.host.trigger.source.countTicks?.(after, until))) || 0;
    } catch (error) {
      this.ctx.log.warn(`Missed ticks could not be counted: ${messageOf(error)}`);
      return 0;
    }
  }

  /** A tick comes with a message id, which counts once. A sender may repeat any other event at any time. */
  async #isRepeat({ runId, scheduledAt }: Firing): Promise<boolean> {
    return scheduledAt === undefined && (runId in this.#state.queue || (await this.#status(runId)) !== "absent");
  }

  #overflow(firing: Firing, overflow: Overflow): string | undefined {
    const state = this.#state;
    const waiting = Object.keys(state.queue);
    const full = waiting.length >= MAX_QUEUED || state.queuedBytes + firing.bytes > MAX_QUEUED_MIB * 2 ** 20;
    const isNewer = (runId: string) => (state.queue[runId]?.scheduledAt ?? 0) > (firing.scheduledAt ?? Infinity);

    if (overflow === "queue" && full && firing.scheduledAt === undefined) return this.#refuse(QUEUE_IS_FULL);
    if (overflow === "skip" || (overflow === "queue" ? full : waiting.some(isNewer))) {
      state.counts.skipped++;
      return undefined;
    }
    if (overflow === "latest") state.counts.skipped += waiting.map((runId) => this.#dequeue(runId)).length;
    state.queue[firing.runId] = firing;
    state.queuedBytes += firing.bytes;
    return undefined;
  }

  #dequeue(runId: string): Firing {
    const firing = this.#state.queue[runId] as Firing;
    delete this.#state.queue[runId];
    this.#state.queuedBytes -= firing.bytes;
    return firing;
  }

  async #start({ runId, event }: Firing): Promise<void> {
    this.#count(runId, await this.ctx.step("start", () => this.host.start(runId, event), UNTIL_IT_WORKS));
  }

  #count(runId: string, refusal: string | undefined): void {
    const { counts } = this.#state;
    if (refusal !== undefined) return void this.#refuse(refusal);
    counts.fired++;
    counts.lastRun = { id: runId, at: this.ctx.now() };
    if (counts.overflow) this.#state.busy = runId;
  }

  #status(runId: string) {
    return this.ctx.step("look", () => this.host.status(runId), UNTIL_IT_WORKS);
  }

  #refuse(reason: string): string {
    this.#state.counts.refused++;
    this.#state.counts.lastRefusal = { reason, at: this.ctx.now() };
    return reason;
  }

  /** A busy run is polled less often the longer it takes, and not at all while no firing waits for it. */
  #watch(): void {
    const { queue, counts } = this.#state;
    if (Object.keys(queue).length === 0) return this.ctx.setAlarm(undefined);
    const now = this.ctx.now();
    const busyMs = now - (counts.lastRun?.at ?? now);
    this.ctx.setAlarm(now + Math.min(Math.max(Math.ceil(busyMs / 4), SOONEST_LOOK_MS), LATEST_LOOK_MS));
  }
}

/**
 * The keyed actor to which every node sends one trigger's firings. It starts their runs, applies `overflow` and keeps
 * the counts. It answers a firing with the reason why the queue refused it, if it did.
 */
export function firingsActor(id: string, host: FiringsHost): Executor<FiringsMessage, string | undefined> {
  const actor = executor({
    id,
    key: () => FIRINGS_KEY,
    state: noFirings,
    execute: (message: FiringsMessage, ctx) => new Firings(host, ctx).take(message),
    alarm: (ctx) => new Firings(host, ctx).advance(),
  });
  // It is bound to one node, so no other in this process may pick it up.
  removeFromCatalog(actor);
  return actor;
}
