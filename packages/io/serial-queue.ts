/** Runs work one piece at a time, in the order in which it was given. A piece that fails does not stop the next. */
export class SerialQueue {
  readonly #tails = new Map<string, Promise<void>>();

  run<T>(work: () => T | Promise<T>): Promise<T> {
    return this.runFor("", work);
  }

  /** Each key has a queue of its own, which is forgotten once it is empty. */
  runFor<T>(key: string, work: () => T | Promise<T>): Promise<T> {
    const result = (this.#tails.get(key) ?? Promise.resolve()).then(work);
    const forget = () => void (this.#tails.get(key) === tail && this.#tails.delete(key));
    const tail = result.then(forget, forget);
    this.#tails.set(key, tail);
    return result;
  }

  /** Resolves when all the work given so far has ended. */
  async settled(): Promise<void> {
    await Promise.all(this.#tails.values());
  }
}
