import { type Cancel, messageOf, quote } from "#core";
import type { Activity } from "./activity.ts";

/** It is given one item at a time. If it throws, that item counts as dropped. */
export type Listener<Item> = (item: Item) => unknown;

interface Subscriber<Item> {
  listener: Listener<Item>;
  waiting: Item[];
}

const MAX_WAITING = 256;

/** Hands a line's events to listeners that may be slower than the line. */
export class Feed<Item> {
  readonly #subscribers = new Set<Subscriber<Item>>();

  constructor(private readonly activity: Activity) {}

  subscribe(listener: Listener<Item>): Cancel {
    const subscriber = { listener, waiting: [] };
    this.#subscribers.add(subscriber);
    return () => void this.#subscribers.delete(subscriber);
  }

  clear(): void {
    this.#subscribers.clear();
  }

  publish(item: Item): void {
    for (const subscriber of this.#subscribers) {
      const { waiting } = subscriber;
      // The newest takes the last place, so that after a flood the listener ends on the line's true state.
      if (waiting.length > MAX_WAITING) {
        waiting.pop();
        this.#drop("they come faster than they are stored");
      }
      if (waiting.push(item) === 1) void this.#drain(subscriber);
    }
  }

  async #drain(subscriber: Subscriber<Item>): Promise<void> {
    const { listener, waiting } = subscriber;
    for (; waiting.length > 0 && this.#subscribers.has(subscriber); waiting.shift()) {
      try {
        await listener(waiting[0] as Item);
      } catch (error) {
        this.#drop(messageOf(error));
      }
    }
  }

  #drop(reason: string): void {
    this.activity.problems.count("dropped", `Events of ${quote(this.activity.name)} are being dropped: ${reason}`);
  }
}
