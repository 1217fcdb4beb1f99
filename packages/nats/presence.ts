import { DeliverPolicy } from "nats";
import type { Presence } from "#core";
import type { Connection } from "./connection.ts";
import { guarded } from "./errors.ts";
import { StreamReader } from "./stream-reader.ts";
import type { Stream } from "./streams.ts";

const ANNOUNCEMENTS_PER_LEASE = 3;

/** Each node's last word, on a stream in memory. An empty one means that it has left. */
export class NatsPresence implements Presence {
  #announcing: { subject: string; timer: NodeJS.Timeout } | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly stream: Stream,
    private readonly leaseMs: number,
  ) {}

  async announce(id: string, describe: () => Uint8Array): Promise<void> {
    const { jetstream, nats } = this.connection;
    const subject = `${this.stream.prefix}.${id}`;
    await guarded(jetstream.publish(subject, describe()));
    const again = () => nats.isClosed() || nats.publish(subject, describe());
    clearInterval(this.#announcing?.timer);
    this.#announcing = { subject, timer: setInterval(again, this.leaseMs / ANNOUNCEMENTS_PER_LEASE) };
  }

  /** Ages are measured between the server's own timestamps, so that no clock of ours can hide a node. */
  async list(): Promise<Uint8Array[]> {
    const { jetstream } = this.connection;
    const clock = `${this.stream.prefix}.now`;
    await guarded(jetstream.publish(clock));

    const reader = new StreamReader(this.connection, this.stream, false);
    const words = new Map<string, { data: Uint8Array; time: number }>();
    for await (const word of reader.scan({ deliver_policy: DeliverPolicy.All })) words.set(word.subject, word);
    const now = Math.max(...[...words.values()].map(({ time }) => time));
    return [...words.values()]
      .filter(({ data, time }) => data.length > 0 && now - time <= this.leaseMs)
      .map(({ data }) => data);
  }

  leave(): void {
    if (!this.#announcing) return;
    clearInterval(this.#announcing.timer);
    if (!this.connection.nats.isClosed()) this.connection.nats.publish(this.#announcing.subject);
  }
}
