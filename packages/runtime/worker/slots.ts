import { dequeue, emptyQueue, sizeOf } from "#core";

/** Counts the handlers at work on a node. One that is in a wait holds no slot. */
export class Slots {
  #taken = 0;
  readonly #waking = emptyQueue<() => void>();

  constructor(
    private readonly limit: number,
    private readonly onChange: (busy: number, wasFull: boolean) => void,
  ) {}

  get busy(): number {
    return this.#taken + sizeOf(this.#waking);
  }

  get full(): boolean {
    return this.#taken >= this.limit;
  }

  tryTake(): boolean {
    if (this.full) return false;
    this.#taken++;
    this.onChange(this.busy, false);
    return true;
  }

  /** For a handler that wakes from a wait. It comes before any new one. */
  take(): Promise<void> | undefined {
    return this.tryTake() ? undefined : new Promise((resolve) => this.#waking.items.push(resolve));
  }

  give(): void {
    const wasFull = this.full;
    const next = dequeue(this.#waking);
    if (next) return next();
    this.#taken--;
    this.onChange(this.busy, wasFull);
  }
}
