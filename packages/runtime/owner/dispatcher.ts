import { microtask, soon } from "#core";

/** How long work that causes more work, as a chain of `pure` tasks does, may go on before I/O and timers get a turn. */
const BURST_MS = 5;

export interface WorkSource {
  /** Hands out one task, or gives false if it has none that a node can take now. */
  dispatchOne(): boolean;
}

/** Takes ready tasks from this node's runs in turn, so that a large run cannot starve small ones. */
export class Dispatcher {
  #ready = new Set<WorkSource>();
  #starved = new Set<WorkSource>();
  #scheduled = false;
  #burstEnds: number | undefined;

  offer(source: WorkSource): void {
    this.#ready.add(source);
    this.#schedule();
  }

  /** Remembers a run whose tasks found no room, until `capacityChanged`. */
  starve(source: WorkSource): void {
    this.#starved.add(source);
  }

  withdraw(source: WorkSource): void {
    this.#ready.delete(source);
    this.#starved.delete(source);
  }

  capacityChanged(): void {
    if (this.#starved.size > 0) this.#schedule();
  }

  /** Whether more work may start before the event loop has had a turn. */
  mayGoOn(): boolean {
    const now = performance.now();
    if (this.#burstEnds !== undefined) return now < this.#burstEnds;
    this.#burstEnds = now + BURST_MS;
    soon(() => (this.#burstEnds = undefined));
    return true;
  }

  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    if (this.mayGoOn()) microtask(this.#serve);
    else setImmediate(this.#serve);
  }

  readonly #serve = (): void => {
    this.#scheduled = false;
    let turns = [...this.#starved, ...this.#ready];
    if (this.#starved.size > 0) {
      turns = [...new Set(turns)];
      this.#starved = new Set();
    }
    // A cleared set would keep what it held until a full collection.
    this.#ready = new Set();
    // A run that was served goes to the back, and so also starves behind those that were not.
    while (turns.length > 0) turns = turns.filter((source) => source.dispatchOne());
  };
}
