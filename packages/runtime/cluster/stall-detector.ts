/** Notices that this process has been frozen, or its event loop blocked, for longer than its lease. */
export class StallDetector {
  #lastBeat = performance.now();
  #justResumed = false;

  constructor(private readonly leaseMs: number) {}

  beat(): void {
    this.#justResumed = this.#overdue;
    this.#lastBeat = performance.now();
  }

  get #overdue(): boolean {
    return performance.now() - this.#lastBeat > this.leaseMs;
  }

  /** While this holds, what queued up for the node may long since have been given to another. */
  get isStalled(): boolean {
    return this.#justResumed || this.#overdue;
  }
}
