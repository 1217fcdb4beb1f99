export interface WorkSource {
  /** Hands out one task, or gives false if it has none that a node can take now. */
  dispatchOne(): boolean;
}

/** Takes ready tasks from this node's runs in turn, so that a large run cannot starve small ones. */
export class Dispatcher {
  readonly #ready = new Set<WorkSource>();
  readonly #starved = new Set<WorkSource>();
  #scheduled = false;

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

  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    setImmediate(() => {
      this.#scheduled = false;
      const turns = new Set([...this.#starved, ...this.#ready]);
      this.#starved.clear();
      this.#ready.clear();
      // A run that was served goes to the back, and so also starves behind those that were not.
      for (const source of turns) {
        turns.delete(source);
        if (source.dispatchOne()) turns.add(source);
      }
    });
  }
}
