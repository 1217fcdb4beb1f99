import { type Bus, type Cancel, ensure } from "#core";

/** A bus that stays within the process. */
export class LocalBus implements Bus {
  readonly #subscribers = new Map<string, Set<{ receive: (bytes: Uint8Array) => void }>>();

  publish(subject: string, bytes: Uint8Array): void {
    const subscribers = this.#subscribers.get(subject);
    for (const each of subscribers ?? []) queueMicrotask(() => subscribers?.has(each) && each.receive(bytes));
  }

  subscribe(subject: string, receive: (bytes: Uint8Array) => void): Cancel {
    const subscriber = { receive };
    const subscribers = ensure(this.#subscribers, subject, () => new Set());
    subscribers.add(subscriber);
    return () => {
      if (subscribers.delete(subscriber) && subscribers.size === 0) this.#subscribers.delete(subject);
    };
  }
}
