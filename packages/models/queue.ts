import { Fault } from "./faults.ts";

/** Lets only so many calls at a time at this machine's own model server. */
export class LocalQueue {
  readonly #waiting = new Set<() => void>();
  #free: number;

  constructor(
    concurrency = Infinity,
    private readonly maxWaitMs?: number,
  ) {
    this.#free = concurrency;
  }

  async run<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    if (this.#free > 0) this.#free--;
    else await this.#turn(signal);
    try {
      return await work();
    } finally {
      const [next] = this.#waiting;
      if (next) next();
      else this.#free++;
    }
  }

  #turn(signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    return new Promise((resolve, reject) => {
      const finish = (fault?: Error) => {
        this.#waiting.delete(enter);
        clearTimeout(timer);
        signal.removeEventListener("abort", abort);
        if (fault) reject(fault);
        else resolve();
      };
      const enter = () => finish();
      const abort = () => finish(signal.reason as Error);
      const giveUp = () =>
        finish(new Fault("QUEUE_FULL", `is busy: the call waited ${this.maxWaitMs} ms for its turn`));
      const timer = this.maxWaitMs === undefined ? undefined : setTimeout(giveUp, this.maxWaitMs);
      signal.addEventListener("abort", abort);
      this.#waiting.add(enter);
    });
  }
}
