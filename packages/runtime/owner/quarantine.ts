import type { RunState } from "#core";
import type { OwnedRun } from "./context.ts";

/** A run is suspected once this many nodes in a row have died on it, and set aside only if more die while it works alone. */
const SUSPECTED_AFTER = 3;
/** A suspect that has neither stored anything nor killed its node by now no longer holds up the others. */
const ALONE_MS = 10_000;

const isSuspect = (state: RunState): boolean =>
  state.crashes >= SUSPECTED_AFTER && !state.paused && state.counts.ready > 0;

/**
 * Lets a node's suspects work one at a time. Runs that share a node die together, and would otherwise be set aside
 * together with the one whose handler ends the process.
 */
export class Quarantine {
  readonly #waiting = new Map<object, () => void>();
  #current: { suspect: object; timer: NodeJS.Timeout } | undefined;

  enter(suspect: object, onTurn: () => void): void {
    this.#waiting.set(suspect, onTurn);
    if (!this.#current) this.#next();
  }

  leave(suspect: object): void {
    this.#waiting.delete(suspect);
    if (this.#current?.suspect === suspect) this.#next();
  }

  #next(): void {
    clearTimeout(this.#current?.timer);
    this.#current = undefined;
    for (const [suspect, onTurn] of this.#waiting) {
      this.#waiting.delete(suspect);
      this.#current = { suspect, timer: setTimeout(() => this.#next(), ALONE_MS).unref() };
      return onTurn();
    }
  }
}

/** One run's way through the quarantine. */
export class RunQuarantine {
  #phase: "none" | "quarantined" | "alone" = "none";

  constructor(
    private readonly quarantine: Quarantine,
    private readonly run: OwnedRun,
    private readonly work: { hold(): void; release(): void },
  ) {}

  get isRaised(): boolean {
    return this.#phase !== "none";
  }

  get holdsRun(): boolean {
    return this.#phase === "quarantined";
  }

  review(): void {
    const { state } = this.run;
    if (isSuspect(state)) return this.isRaised ? undefined : this.#raise();
    if (state.quarantined) this.run.submit({ type: "isolated" });
    if (!this.isRaised) return;
    const wasHeld = this.holdsRun;
    this.stop();
    if (wasHeld) this.work.release();
  }

  #raise(): void {
    const { run } = this;
    this.#phase = "quarantined";
    this.work.hold();
    run.submit({ type: "quarantined" });
    this.quarantine.enter(this, () => {
      run.submit({ type: "isolated" });
      // Only once that is stored does a death count against the run again.
      run.writer.afterStored(() => {
        if (this.holdsRun) this.#phase = "alone";
        this.work.release();
      });
    });
  }

  stop(): void {
    this.#phase = "none";
    this.quarantine.leave(this);
  }
}
