import type { Cancel } from "#core";
import type { Environment } from "../environment.ts";
import type { OwnedRun } from "./context.ts";

/** A run stays in memory for a deadline that is at most this many lingers away. */
const LINGERS_FOR_A_DEADLINE = 4;

/** What a run in memory waits for by the clock: its next deadline, and having been at rest for long enough to park. */
export class Timers {
  #deadline: { at: number; cancel: Cancel } | undefined;
  #linger: NodeJS.Timeout | undefined;

  constructor(
    private readonly env: Environment,
    private readonly run: OwnedRun,
    private readonly lingerMs: number,
    private readonly park: () => void,
  ) {}

  set(deadline: number | undefined, atRest: boolean): void {
    const { lingerMs, env } = this;
    const { backend } = env;
    const leftMs = deadline === undefined ? Infinity : deadline - backend.clock.now();
    if (deadline !== this.#deadline?.at) {
      this.#deadline?.cancel();
      this.#deadline =
        deadline === undefined
          ? undefined
          : { at: deadline, cancel: backend.clock.after(leftMs, () => this.#elapse()) };
    }

    clearTimeout(this.#linger);
    if (!atRest || leftMs <= LINGERS_FOR_A_DEADLINE * lingerMs) return;
    if (lingerMs > 0) this.#linger = setTimeout(this.park, lingerMs);
    else this.park();
  }

  /** A timer that was set while the clock was behind runs for too long. */
  catchUp(): void {
    if (!this.#deadline || this.#deadline.at > this.env.backend.clock.now()) return;
    this.#deadline.cancel();
    this.#elapse();
  }

  #elapse(): void {
    this.#deadline = undefined;
    this.run.submit({ type: "elapsed" });
  }

  stop(): void {
    this.#deadline?.cancel();
    clearTimeout(this.#linger);
  }
}
