import { setTimeout as delay } from "node:timers/promises";
import type { Connection } from "./connection.ts";
import { type Stored, StreamReader } from "./stream-reader.ts";
import type { Stream } from "./streams.ts";

export interface SweptQueue {
  stream: Stream;
  consumer: string;
  ackWaitMs: number;
  /** Whether the message on this subject is delayed on purpose, and so not lost. */
  asleep: (subject: string) => boolean;
}

const PAUSE_MS = 1500;
const MESSAGES_PER_ROUND = 100;
/** Beyond the ack wait, for a redelivery to arrive and be answered. */
const SLACK_MS = 1500;

/**
 * When its leader changes, a replicated consumer can forget a message that the old leader had delivered, and never
 * deliver it again (seen on nats-server 2.10.27). The message stays in the stream. Any other that is awake keeps being
 * answered, if only with a progress ack or a nak, so one that nobody answers is put at the end of the queue.
 */
export class Sweeper {
  readonly #reader: StreamReader;
  readonly #stopping = new AbortController();
  /** A long queue takes several rounds. */
  #position = 0;
  /** The last message as of the round before. Newer ones are seldom there for long. */
  #newest = 0;

  constructor(
    private readonly connection: Connection,
    private readonly queue: SweptQueue,
  ) {
    this.#reader = new StreamReader(connection, queue.stream, false);
    void this.#sweep();
  }

  stop(): void {
    this.#stopping.abort();
  }

  #wait(ms: number): Promise<void> {
    return delay(ms, undefined, { ref: false, signal: this.#stopping.signal });
  }

  async #sweep(): Promise<void> {
    while (!this.#stopping.signal.aborted && !this.connection.nats.isClosed()) {
      // What a failed round has missed is still there for a later one.
      await this.#wait(PAUSE_MS * (1 + Math.random()))
        .then(() => this.#round())
        .catch(() => undefined);
    }
  }

  async #round(): Promise<void> {
    const { stream, consumer } = this.queue;
    const lingering = await this.#lingering();
    if (lingering.length === 0) return;
    const { delivered } = await this.connection.manager.consumers.info(stream.name, consumer);
    const unanswered = await this.#unanswered(lingering.filter(({ seq }) => seq <= delivered.stream_seq));
    for (const message of unanswered) await this.#requeue(message);
  }

  async #lingering(): Promise<Stored[]> {
    const { stream, consumer, asleep } = this.queue;
    const subjects = `${stream.prefix}.${consumer}.>`;
    const [from, until] = [this.#position, this.#newest];
    this.#newest = (await this.#reader.last(subjects))?.seq ?? 0;
    this.#position = 0;
    if (until === 0 || this.#newest === 0) return [];

    const messages: Stored[] = [];
    for await (const message of this.#reader.follow(subjects, from)) {
      if (message.seq > until) break;
      if (messages.push(message) < MESSAGES_PER_ROUND) continue;
      this.#position = message.seq;
      break;
    }
    return messages.filter(({ subject }) => !asleep(subject));
  }

  /** Listens in on every node's answers, whose subjects hold the message's sequence number. */
  async #unanswered(messages: Stored[]): Promise<Stored[]> {
    if (messages.length === 0) return [];
    const { nats } = this.connection;
    const { stream, consumer, ackWaitMs } = this.queue;
    const unanswered = new Set(messages);
    const link = nats.info?.client_id;
    const subscriptions = messages.flatMap((message) =>
      // The longer form begins with a domain and an account. Being refused a subscription counts as an answer.
      ["$JS.ACK", "$JS.ACK.*.*"].map((start) =>
        nats.subscribe(`${start}.${stream.name}.${consumer}.*.${message.seq}.>`, {
          max: 1,
          callback: () => void unanswered.delete(message),
        }),
      ),
    );
    try {
      await this.#wait(ackWaitMs + SLACK_MS);
      await nats.flush();
    } finally {
      for (const subscription of subscriptions) subscription.unsubscribe();
    }
    return nats.info?.client_id === link ? [...unanswered] : [];
  }

  /** The copy is stored before the original goes, and its id lets only one node make it. */
  async #requeue({ subject, seq, data, headers }: Stored): Promise<void> {
    const { jetstream, manager } = this.connection;
    if ((await this.#reader.next(subject, seq - 1))?.seq !== seq) return;
    const { duplicate } = await jetstream.publish(subject, data, { headers, msgID: `requeued-${seq}` });
    // On a stream that keeps one message for each subject, the copy has already replaced it.
    if (!duplicate) await manager.streams.deleteMessage(this.queue.stream.name, seq, false).catch(() => undefined);
  }
}
