import { randomUUID } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { describeError, type ErrorInfo, quote, reviveError, type Storage, TroupeError } from "#core";
import type { LineValue } from "./activity.ts";
import type { DevicesStatus, Monitor } from "./status.ts";

/** What a node tells other processes about its devices. */
export interface StatusReport {
  /** New at each start, so that nothing meant for an earlier one is carried out. */
  session: string;
  startedAt: number;
  status: DevicesStatus;
  answers: Record<string, { value?: LineValue; error?: ErrorInfo }>;
}

interface SetRequest {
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
const KEPT_REQUESTS = 64;

const reportKeyOf = (node: string) => `devices/${node}`;
const requestsKeyOf = (node: string) => `device-orders/${node}`;

/**
 * Lets other processes see a node's devices, and set its simulated ones. It works through the store, which is all that
 * they share when there is no server.
 */
export class RemoteAccess {
  readonly #session = randomUUID();
  readonly #startedAt = Date.now();
  readonly #closed = new AbortController();
  #answers: StatusReport["answers"] = {};
  #stale = false;
  #posting: Promise<void> | undefined;
  #serving: Promise<void> | undefined;

  constructor(
    private readonly devices: Served,
    private readonly store: Storage,
  ) {
    devices.monitor.listeners.add(() => this.#changed());
  }

  /** Waits for the last status report, which shows the outputs at their safe values. */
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
      const report: StatusReport = {
        session: this.#session,
        startedAt: this.#startedAt,
        status,
        answers: this.#answers,
      };
      const retry = () => (this.#stale = !this.#closed.signal.aborted);
      await this.store.update(reportKeyOf(this.store.node), () => report).catch(retry);
      await this.#pause(this.devices.simulated ? POLL_MS : REAL_PAUSE_MS);
    }
    this.#posting = undefined;
  }

  async #serve(): Promise<void> {
    for (; !this.#closed.signal.aborted; await this.#pause(POLL_MS)) {
      const stored = (await this.store.read(requestsKeyOf(this.store.node)).catch(() => undefined)) as
        SetRequest[] | undefined;
      const requests = (stored ?? []).filter(({ session }) => session === this.#session);
      if (requests.every(({ id }) => id in this.#answers)) continue;
      this.#answers = Object.fromEntries(
        requests.map((request) => [request.id, this.#answers[request.id] ?? this.#apply(request)]),
      );
      this.#changed();
    }
  }

  #apply({ name, value }: SetRequest): StatusReport["answers"][string] {
    try {
      return { value: this.devices.set(name, value) };
    } catch (error) {
      return { error: describeError(error) };
    }
  }
}

export const readStatusReport = (store: Storage, node: string): Promise<StatusReport | undefined> =>
  store.read(reportKeyOf(node)) as Promise<StatusReport | undefined>;

/** Has another process set one of its simulated inputs, and gives the value that it took. */
export async function requestSet(store: Storage, node: string, request: Omit<SetRequest, "id">): Promise<LineValue> {
  const id = randomUUID();
  await store.update(requestsKeyOf(node), (requests) =>
    [...((requests ?? []) as SetRequest[]), { ...request, id }].slice(-KEPT_REQUESTS),
  );
  for (const deadline = Date.now() + ANSWER_MS; Date.now() < deadline; await delay(POLL_MS / 2)) {
    const { value, error } = (await readStatusReport(store, node))?.answers[id] ?? {};
    if (error) throw reviveError(error);
    if (value !== undefined) return value;
  }
  throw new TroupeError("TIMEOUT", `The node ${quote(node)} did not answer within ${ANSWER_MS / 1000} s.`);
}
