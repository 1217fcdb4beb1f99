import type { Cancel, Clock } from "#core";

/** A timeout that runs only while its handler is at work. */
export class ActiveTime {
  #running: { since: number; cancel: Cancel } | undefined;

  constructor(
    private readonly clock: Clock,
    private leftMs: number,
    private readonly onTimeout: () => void,
  ) {}

  resume(): void {
    this.#running ??= { since: this.clock.now(), cancel: this.clock.after(this.leftMs, this.onTimeout) };
  }

  suspend(): void {
    if (!this.#running) return;
    this.#running.cancel();
    this.leftMs -= this.clock.now() - this.#running.since;
    this.#running = undefined;
  }
}
