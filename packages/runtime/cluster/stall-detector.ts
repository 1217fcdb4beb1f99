/** Notices that this process has been frozen, or its event loop blocked, for longer than its lease. */
export class Pulse {
  #lastBeat = performance.now();
  #justThawed = false;

  constructor(private readonly leaseMs: number) {}

  beat(): void {
    this.#justThawed = this.#overdue;
    this.#lastBeat = performance.now();
  }

  get #overdue(): boolean {
    return performance.now() - this.#lastBeat > this.leaseMs;
  }

  /** While this holds, what queued up for the node may long since have been given to another. */
  get lapsed(): boolean {
    return this.#justThawed || this.#overdue;
  }
}
