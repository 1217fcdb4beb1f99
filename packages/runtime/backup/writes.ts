import { SerialQueue } from "#io";

const MOST_WRITES = 256;
const MOST_BYTES = 8 * 2 ** 20;

/** Writes that are under way together, up to a bound, and in order where they have the same key. The first failure ends them all. */
export class Writes {
  readonly #queue = new SerialQueue();
  #count = 0;
  #bytes = 0;
  #failure: { error: unknown } | undefined;
  #onEnd: (() => void) | undefined;

  /** Resolves when there is room for the next. */
  async add(key: string, bytes: number, write: () => Promise<unknown>): Promise<void> {
    this.#count++;
    this.#bytes += bytes;
    void this.#queue.runFor(key, async () => {
      try {
        if (!this.#failure) await write();
      } catch (error) {
        this.#failure ??= { error };
      }
      this.#count--;
      this.#bytes -= bytes;
      this.#onEnd?.();
    });
    while (this.#count >= MOST_WRITES || this.#bytes >= MOST_BYTES)
      await new Promise<void>((resolve) => (this.#onEnd = resolve));
    if (this.#failure) throw this.#failure.error;
  }

  /** Lets `feed` add its writes, and waits for them all, even if one fails. */
  static async of(feed: (writes: Writes) => Promise<void>): Promise<void> {
    const writes = new Writes();
    await feed(writes).finally(() => writes.#queue.settled());
    if (writes.#failure) throw writes.#failure.error;
  }
}
