import { randomUUID } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { describeError, type ErrorInfo, quote, reviveError, type Storage, TroupeError } from "#core";
import type { LineValue } from "./activity.ts";
import type { DevicesStatus, Monitor } from "./status.ts";

/** What a node tells other processes about its devices. */
export interface Bulletin {
  /** New at each start, so that nothing meant for an earlier one is carried out. */
  session: string;
  startedAt: number;
  status: DevicesStatus;
  answers: Record<string, { value?: LineValue; error?: ErrorInfo }>;
}

interface Order {
  id: string;
  session: string;
  name: string;
  value: unknown;
}

interface Served {
  readonly monitor: Monitor;
  readonly simulated: boolean;
  status(): DevicesStatus;
  set(name: string, value: unknown): LineValue;
}

const POLL_MS = 40;
/** A real board's store is on flash, which wears. */
const REAL_PAUSE_MS = 2000;
const ANSWER_MS = 10_000;
const KEPT_ORDERS = 64;

const bulletinOf = (node: string) => `devices/${node}`;
const ordersOf = (node: string) => `device-orders/${node}`;

/**
 * Lets other processes see a node's devices, and set its simulated ones. It works through the store, which is all that
 * they share when there is no server.
 */
export class Desk {
  readonly #session = randomUUID();
  readonly #startedAt = Date.now();
  readonly #closed = new AbortController();
  #answers: Bulletin["answers"] = {};
  #stale = false;
  #posting: Promise<void> | undefined;
  #serving: Promise<void> | undefined;

  constructor(
    private readonly devices: Served,
    private readonly store: Storage,
  ) {
    devices.monitor.listeners.add(() => this.#changed());
  }

  /** Posts the last word, in which the outputs have gone safe. */
  async close(): Promise<void> {
    this.#closed.abort();
    // A store that is out of reach must not keep the node from stopping.
    await Promise.race([Promise.all([this.#posting, this.#serving]), delay(1000, undefined, { ref: false })]);
  }

  #pause(ms: number): Promise<void> {
    return delay(ms, undefined, { ref: false, signal: this.#closed.signal }).catch(() => undefined);
  }

  #changed(): void {
    if (this.#closed.signal.aborted) return;
    this.#stale = true;
    this.#posting ??= this.#post();
    if (this.devices.simulated) this.#serving ??= this.#serve();
  }

  async #post(): Promise<void> {
    await this.#pause(POLL_MS);
    while (this.#stale) {
      this.#stale = false;
      const status = this.devices.status();
      const bulletin: Bulletin = { session: this.#session, startedAt: this.#startedAt, status, answers: this.#answers };
      const retry = () => (this.#stale = !this.#closed.signal.aborted);
      await this.store.update(bulletinOf(this.store.node), () => bulletin).catch(retry);
      await this.#pause(this.devices.simulated ? POLL_MS : REAL_PAUSE_MS);
    }
    this.#posting = undefined;
  }

  async #serve(): Promise<void> {
    for (; !this.#closed.signal.aborted; await this.#pause(POLL_MS)) {
      const stored = (await this.store.read(ordersOf(this.store.node)).catch(() => undefined)) as Order[] | undefined;
      const orders = (stored ?? []).filter(({ session }) => session === this.#session);
      if (orders.every(({ id }) => id in this.#answers)) continue;
      this.#answers = Object.fromEntries(
        orders.map((order) => [order.id, this.#answers[order.id] ?? this.#obey(order)]),
      );
      this.#changed();
    }
  }

  #obey({ name, value }: Order): Bulletin["answers"][string] {
    try {
      return { value: this.devices.set(name, value) };
    } catch (error) {
      return { error: describeError(error) };
    }
  }
}

export const readBulletin = (store: Storage, node: string): Promise<Bulletin | undefined> =>
  store.read(bulletinOf(node)) as Promise<Bulletin | undefined>;

/** Has another process set one of its simulated inputs, and gives the value that it took. */
export async function sendOrder(store: Storage, node: string, order: Omit<Order, "id">): Promise<LineValue> {
  const id = randomUUID();
  await store.update(ordersOf(node), (orders) =>
    [...((orders ?? []) as Order[]), { ...order, id }].slice(-KEPT_ORDERS),
  );
  for (const deadline = Date.now() + ANSWER_MS; Date.now() < deadline; await delay(POLL_MS / 2)) {
    const { value, error } = (await readBulletin(store, node))?.answers[id] ?? {};
    if (error) throw reviveError(error);
    if (value !== undefined) return value;
  }
  throw new TroupeError("TIMEOUT", `The node ${quote(node)} did not answer within ${ANSWER_MS / 1000} s.`);
}
