import { awaitedActors, type Cancel, hasCode, type RunState, type TroupeError } from "#core";
import type { LiveEvent, Notice } from "../cluster/feed.ts";
import { ASK_AGAIN_MS, LiveOrder } from "./live-order.ts";
import { LiveQueue } from "./live-queue.ts";
import type { Session } from "./session.ts";

/** A reader that has just joined cannot tell whether a silent step has told anything, so it asks a few times anyway. */
const FIRST_ASKS = 3;

/** Waits for a run to change. It must be opened before the first read, so that no change falls between the two. */
export class Watch {
  /** The run as its owner in this process left it, if that was the last news. */
  handedOver: RunState | undefined;
  /** Only for a watch of everything. */
  readonly live: LiveQueue | undefined;
  readonly #unsubscribe: Cancel;
  readonly #unsubscribeFromLive: Cancel | undefined;
  readonly #order = new LiveOrder(
    (event, lost) => {
      this.live?.add(event, lost);
      this.#wake?.();
    },
    (event) => this.#isOver(event),
  );
  #reading: { state?: RunState } | undefined;
  #asking: NodeJS.Timeout | undefined;
  #asks = 0;
  #changed = false;
  #lookedAt = performance.now();
  #failure: TroupeError | undefined;
  #wake: (() => void) | undefined;

  constructor(
    private readonly session: Session,
    private readonly run: string,
    private readonly interest: "status" | "everything",
  ) {
    session.checkOpen();
    this.#unsubscribe = session.env.feed.subscribe(run, (notice) => this.#hear(notice));
    if (interest === "everything") {
      this.live = new LiveQueue();
      this.#unsubscribeFromLive = session.env.feed.subscribeToLive(run, (notice) => this.#hear(notice));
    }
  }

  /** Whether the journal may have grown since `next` last resolved. */
  get changed(): boolean {
    return this.#changed;
  }

  #hear(notice: Notice): void {
    if (notice.type === "failure") this.#failure = notice.error;
    else if (notice.type === "status") this.handedOver = notice.state;
    else if (this.interest === "status" || notice.type === "message") return;

    if (notice.type === "live" && notice.step) {
      this.#order.add(notice);
      if (this.#order.hasGaps && this.#reading && !this.#asking) this.#ask();
      return;
    }
    if (notice.type === "live") this.live?.add(notice);
    else this.#changed = true;
    this.#wake?.();
  }

  /** Asks for the live events of the steps that are under way. `reading` has the run as far as its reader has come. */
  catchUp(reading: { state?: RunState }): void {
    this.#reading = reading;
    const { state } = reading;
    const isAtWork = state && !state.ending && (state.counts.ready > 0 || !awaitedActors(state).next().done);
    this.#asks = isAtWork ? 0 : FIRST_ASKS;
    if (isAtWork || this.#order.hasGaps) this.#ask();
  }

  #ask(): void {
    this.#asks++;
    this.#asking = setTimeout(() => {
      this.#asking = undefined;
      this.#order.tick();
      if (!this.session.closed && (this.#asks < FIRST_ASKS || this.#order.hasGaps)) this.#ask();
    }, ASK_AGAIN_MS);
    if (!this.session.closed) this.session.env.feed.catchUp(this.run, this.#order.positions);
  }

  #isOver({ step }: LiveEvent): boolean {
    const state = this.#reading?.state;
    if (!state || step?.run !== this.run || step.task > state.counts.tasks) return false;
    const task = state.tasks.get(step.task);
    return !task || (task.log?.completions.some(({ key, failures }) => key === step.key && !failures) ?? false);
  }

  /**
   * Resolves on news, or when it is time to look anyway, and gives whether the journal may have grown. It never is
   * for a run that this process owns, and so hears everything of, unless `insist`.
   */
  async next(atMostMs = this.session.env.backend.pollMs, insist = false): Promise<boolean> {
    if (!this.#changed && (this.live?.empty ?? true)) {
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
        timer = setInterval(() => {
          this.#changed ||= insist || !this.session.links.owns(this.run);
          if (this.#changed) resolve();
        }, atMostMs);
      });
      clearInterval(timer);
    }
    if (this.#failure) throw this.#failure;
    // Live events that keep coming must not put off the look.
    const overdue = performance.now() - this.#lookedAt > atMostMs && !this.session.links.owns(this.run);
    const changed = this.#changed || overdue;
    if (changed) this.#lookedAt = performance.now();
    this.#changed = false;
    return changed;
  }

  /** Throws the error, unless the store is only out of reach for now: a wait outlasts an outage. */
  readonly tolerate = (error: unknown): undefined => {
    this.session.checkOpen();
    if (!hasCode(error, "STORE_UNAVAILABLE")) throw error;
  };

  close(): void {
    this.#unsubscribe();
    this.#unsubscribeFromLive?.();
    clearTimeout(this.#asking);
    this.#changed = true;
    this.#wake?.();
  }
}
