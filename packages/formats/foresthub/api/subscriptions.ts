import { ensure } from "#core";
import { keyOf, QUEUE_LENGTH, type Reference } from "./references.ts";
import { toPlain, type Value } from "./values.ts";

/** The writes of one variable, in order. It holds 64, and drops any more until some are taken. */
export interface VariableSubscription extends AsyncIterable<Value> {
  /** Gives nothing once it is closed. */
  take(): Promise<Value | undefined>;
  close(): void;
}

type Listener = (value: Value) => void;

/** Who watches which of the main graph's variables on this node. */
export class Subscriptions {
  readonly #byKey = new Map<string, Map<VariableSubscription, Listener>>();

  constructor(private readonly onFault: (error: unknown) => void) {}

  offer(key: string, value: Value): void {
    for (const listener of this.#byKey.get(key)?.values() ?? []) {
      try {
        listener(toPlain(value));
      } catch (error) {
        this.onFault(error);
      }
    }
  }

  /** With a listener, values go to that and are not kept. */
  add(reference: Reference, listener?: Listener): VariableSubscription {
    const watchers = ensure(this.#byKey, keyOf(reference), () => new Map<VariableSubscription, Listener>());
    const kept: Value[] = [];
    const takers: ((value: Value | undefined) => void)[] = [];
    const subscription: VariableSubscription = {
      take: async () =>
        kept.length > 0 || !watchers.has(subscription) ? kept.shift() : new Promise((resolve) => takers.push(resolve)),
      close() {
        watchers.delete(subscription);
        for (const taker of takers.splice(0)) taker(undefined);
      },
      async *[Symbol.asyncIterator]() {
        for (let value; (value = await subscription.take()) !== undefined;) yield value;
      },
    };
    const keep = (value: Value) => {
      if (takers.length > 0) takers.shift()?.(value);
      else if (kept.length < QUEUE_LENGTH) kept.push(value);
    };
    watchers.set(subscription, listener ?? keep);
    return subscription;
  }

  close(): void {
    for (const watchers of this.#byKey.values()) for (const subscription of watchers.keys()) subscription.close();
  }
}
