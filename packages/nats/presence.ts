import type { Presence } from "#core";
import type { Connection } from "./connection.ts";
import { guarded } from "./errors.ts";
import { retryDuringElection } from "./retry.ts";
import { StreamReader, type Timed } from "./stream-reader.ts";
import { ensureStream, type Layout } from "./streams.ts";

const ANNOUNCEMENTS_PER_LEASE = 3;

/** Each node's latest presence message, on a stream in memory. An empty one means that it has left. */
export class NatsPresence implements Presence {
  #announcing: { subject: string; timer: NodeJS.Timeout } | undefined;
  #joined = false;

  constructor(
    private readonly connection: Connection,
    private readonly layout: Layout,
    private readonly leaseMs: number,
  ) {}

  /** A lone server forgets this stream when it restarts. It holds nothing that lasts, so it is just created again. */
  async #withStream<T>(operation: () => Promise<T>): Promise<T> {
    try {
      return await operation();
    } catch (cause) {
      const error = await this.connection.deletions.explain(this.layout.presence.prefix, cause);
      if (error.code !== "STORE_FAILED") throw error;
      await guarded(ensureStream(this.connection, this.layout, "presence"));
      return guarded(operation());
    }
  }

  async announce(id: string, describe: () => Uint8Array): Promise<void> {
    const { jetstream, nats } = this.connection;
    const subject = `${this.layout.presence.prefix}.${id}`;
    await retryDuringElection(this.connection, () => this.#withStream(() => jetstream.publish(subject, describe())));
    const again = () => nats.isClosed() || nats.publish(subject, describe());
    clearInterval(this.#announcing?.timer);
    this.#announcing = { subject, timer: setInterval(again, this.leaseMs / ANNOUNCEMENTS_PER_LEASE) };
  }

  /** The first read is part of joining, and so waits out an election. */
  async list(): Promise<Uint8Array[]> {
    const read = () => this.#withStream(() => this.#read());
    const nodes = await (this.#joined ? read() : retryDuringElection(this.connection, read));
    this.#joined = true;
    return nodes;
  }

  /** Ages are measured between the server's own timestamps, so that no clock of ours can hide a node. */
  async #read(): Promise<Uint8Array[]> {
    const { jetstream } = this.connection;
    const clock = `${this.layout.presence.prefix}.now`;
    await jetstream.publish(clock);

    const reader = new StreamReader(this.connection, this.layout.presence, false);
    // One by one, since creating a consumer in a cluster needs a vote, and a leader besides this stream's.
    const words = new Map<string, Timed>();
    const everyone = `${this.layout.presence.prefix}.*`;
    // A message that is replaced meanwhile moves to the end, so the end is read again until no new node turns up.
    for (let after = 0, known = -1; known < words.size;) {
      known = words.size;
      for await (const word of reader.follow(everyone, after)) {
        words.set(word.subject, word);
        after = word.seq;
      }
    }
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
