import type { JsMsg } from "nats";
import { decodeRecord, encodeRecord, type QueuedCommand } from "#core";
import type { Connection } from "./connection.ts";
import { guarded } from "./errors.ts";
import { lastToken, type Layout } from "./streams.ts";
import { joinQueue, queueStream, reply } from "./work-queue.ts";

type Timer = QueuedCommand & { at: number };

/**
 * A timer sleeps as a delayed redelivery. The server looks through all of a consumer's sleepers whenever one is due,
 * so those that are far off are kept away from the busy consumer, and move closer as their time comes.
 */
const HORIZONS = [
  { name: "days", beyondMs: 3_600_000 },
  { name: "minutes", beyondMs: 60_000 },
  { name: "seconds", beyondMs: 0 },
] as const;

const LONGEST_SLEEP_MS = 30 * 86_400_000;
const RETRY_MS = 1000;

const horizonOf = (leftMs: number) => HORIZONS.find(({ beyondMs }) => leftMs > beyondMs) ?? HORIZONS[2];

export class Timers {
  #unsubscribe: Promise<(() => Promise<void>)[]> | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly layout: Layout,
    private readonly leaseMs: number,
    private readonly post: (command: QueuedCommand) => Promise<void>,
  ) {}

  async schedule(timer: Timer): Promise<void> {
    const subject = `${this.layout.timers.prefix}.${horizonOf(timer.at - Date.now()).name}.${timer.run}.${BigInt(Math.ceil(timer.at))}`;
    await guarded(this.connection.publisher.publish(subject, encodeRecord(timer)));
  }

  /** Any node serves every workflow's timers, since that takes none of their code. */
  async serve(): Promise<void> {
    this.#unsubscribe ??= Promise.all(
      HORIZONS.map((horizon) =>
        joinQueue(
          this.connection,
          queueStream(this.layout, "timers"),
          horizon.name,
          this.leaseMs,
          (message) =>
            void this.#check(horizon, message).catch((error: unknown) => {
              this.connection.report(error);
              reply(() => message.nak(RETRY_MS));
            }),
          (subject) => Number(lastToken(subject)) - Date.now() > horizon.beyondMs,
        ),
      ),
    );
    await this.#unsubscribe.catch((error: unknown) => {
      this.#unsubscribe = undefined;
      throw error;
    });
  }

  /** The time is checked on each delivery, since a delayed one can come early after a server restart. */
  async #check(horizon: (typeof HORIZONS)[number], message: JsMsg): Promise<void> {
    const { queue, run, bytes, at } = decodeRecord<Timer>(message.data, "A timer", "at");
    const leftMs = at - Date.now();
    if (leftMs > horizon.beyondMs) return message.nak(Math.min(Math.ceil(leftMs - horizon.beyondMs), LONGEST_SLEEP_MS));
    await (leftMs > 0 ? this.schedule({ queue, run, bytes, at }) : this.post({ queue, run, bytes }));
    message.ack();
  }

  async close(): Promise<void> {
    await Promise.all((await this.#unsubscribe?.catch(() => []))?.map((unsubscribe) => unsubscribe()) ?? []);
  }
}
