import { setTimeout as delay } from "node:timers/promises";
import { AckPolicy, type ConsumerConfig, type ConsumerInfo, type JsMsg, type MsgHdrs, nanos } from "nats";
import { TroupeError } from "#core";
import { type Connection, REQUEST_MS } from "./connection.ts";
import { apiCodeOf, isNoResponders, NO_MESSAGE, storeError } from "./errors.ts";
import { countByQuorum } from "./quorum.ts";
import { retryDuringElection } from "./retry.ts";
import type { Stream } from "./streams.ts";

export interface Stored {
  subject: string;
  seq: number;
  data: Uint8Array;
  headers?: MsgHdrs | undefined;
}

export interface Timed extends Stored {
  /** When it was stored, by the server's clock. */
  time: number;
}

/** Even at a mebibyte each, this many stay below what makes the server drop a slow reader. */
const BATCH = 48;
/** In a cluster a new consumer needs a vote, and may be placed on a server that has just died. Most reads do without. */
const LEADER_READS = 500;
const SHORT_TAIL = 32;
const ASK_AGAIN_MS = 20;

const interrupted = () => new TroupeError("STORE_UNAVAILABLE", "Reading from JetStream was interrupted.");

export const outOfDate = ({ name }: Stream): TroupeError =>
  new TroupeError(
    "STORE_UNAVAILABLE",
    `JetStream is not available (the server that answers for ${name} has no quorum).`,
  );

export const pullSubject = ({ api }: Connection, { stream_name, name }: ConsumerInfo): string =>
  `${api}.CONSUMER.MSG.NEXT.${stream_name}.${name}`;

/** A server with a `max_request_batch` never serves a larger pull. */
export const batchFor = ({ config }: ConsumerInfo, wanted: number): number =>
  Math.min(wanted, config.max_batch || wanted);

/** In a cluster, a new consumer may be confirmed before it listens. A pull with no responders took no message. */
async function* pull(connection: Connection, info: ConsumerInfo, count: number): AsyncGenerator<JsMsg, void> {
  const consumer = connection.jetstream.consumers.getPullConsumerFor(info);
  for (const deadline = performance.now() + REQUEST_MS; ; await delay(ASK_AGAIN_MS)) {
    const messages = await consumer.fetch({ max_messages: batchFor(info, count), expires: REQUEST_MS });
    const stopListening = connection.denials.listen((error, subject) => {
      if (subject === pullSubject(connection, info)) messages.stop(error);
    });
    try {
      yield* messages;
      return;
    } catch (error) {
      if (!isNoResponders(error) || performance.now() > deadline) throw error;
    } finally {
      stopListening();
    }
  }
}

/** Reads one stream from its leader, which has every acknowledged write unless it has just been replaced. */
export class StreamReader {
  constructor(
    private readonly connection: Connection,
    private readonly stream: Stream,
    /** Direct reads are quicker, but any replica may answer them, however far behind. */
    private readonly direct: boolean,
  ) {}

  last(subject: string): Promise<Timed | undefined> {
    return this.#get({ last_by_subj: subject });
  }

  next(subject: string, after: number): Promise<Timed | undefined> {
    return this.#get({ seq: after + 1, next_by_subj: subject });
  }

  /**
   * Gives what `read` does, which must find a message if the subject has any. On a cluster it gives nothing only once a
   * leader with a quorum has said that there is none, since that answer makes a run unknown or a value lost.
   */
  async surely(subject: string, read = () => this.last(subject)): Promise<Timed | undefined> {
    const deadline = performance.now() + REQUEST_MS;
    for (let failures = 0; performance.now() < deadline; failures++) {
      // The first disagreement is most often a message that came between the two requests.
      if (failures > 1) await delay(ASK_AGAIN_MS * failures);
      const message = await read();
      if (message || (await this.hasExactly(subject, 0))) return message;
    }
    throw outOfDate(this.stream);
  }

  /** Whether a read that found this many messages can be believed. */
  async hasExactly(subject: string, count: number): Promise<boolean> {
    return this.direct || (await countByQuorum(this.connection, this.stream, subject)) === count;
  }

  at(seq: number): Promise<Timed | undefined> {
    return this.#get({ seq });
  }

  async #get(query: { last_by_subj: string } | { seq: number; next_by_subj?: string }): Promise<Timed | undefined> {
    const { nats, manager, api, deletions } = this.connection;
    try {
      if (!this.direct) {
        const { subject, seq, time, data, header } = await manager.streams.getMessage(this.stream.name, query);
        return { subject, seq, time: time.getTime(), data, headers: header };
      }
      const request = JSON.stringify(query);
      const { data, headers } = await nats.request(`${api}.DIRECT.GET.${this.stream.name}`, request, {
        timeout: REQUEST_MS,
      });
      if (headers?.code === 404) return undefined;
      if (!headers || headers.hasError) throw interrupted();
      const [seq, time] = [Number(headers.last("Nats-Sequence")), Date.parse(headers.last("Nats-Time-Stamp"))];
      return { subject: headers.last("Nats-Subject"), seq, time, data, headers };
    } catch (error) {
      if (apiCodeOf(error) === NO_MESSAGE) return undefined;
      throw await deletions.explain(this.stream.prefix, error);
    }
  }

  /** The messages on these subjects, one request for each, at least as far as the last that is there now. */
  async *follow(subjects: string, after: number): AsyncGenerator<Timed> {
    const end = (await this.last(subjects))?.seq ?? 0;
    for (let position = after; position < end;) {
      const message = await this.next(subjects, position);
      if (!message) return;
      position = message.seq;
      yield message;
    }
  }

  /** The same for a tail that is likely short. To find the last message under a wildcard, a server goes through every subject. */
  async *tail(subjects: string, after: number): AsyncGenerator<Timed> {
    let position = after;
    for (let count = 0; count < SHORT_TAIL; count++) {
      const message = await this.next(subjects, position);
      if (!message) return;
      position = message.seq;
      yield message;
    }
    yield* this.follow(subjects, position);
  }

  /** The messages that the filter selects at this moment. `expected` is about how many, if that is known. */
  async *scan(filter: Partial<ConsumerConfig>, expected = 0): AsyncGenerator<Timed> {
    if (this.direct) return yield* this.#consume(filter);

    let position = (filter.opt_start_seq ?? 1) - 1;
    const subjects = filter.filter_subject ?? `${this.stream.prefix}.>`;
    if (filter.opt_start_seq && expected < LEADER_READS) {
      let count = 0;
      for await (const message of this.follow(subjects, position)) {
        position = message.seq;
        yield message;
        if (++count === LEADER_READS) break;
      }
      if (count < LEADER_READS) return;
    }
    for await (const message of this.#consume(
      filter.opt_start_seq ? { ...filter, opt_start_seq: position + 1 } : filter,
    )) {
      position = message.seq;
      yield message;
    }
    // The consumer may have sat on a replica that was behind.
    yield* this.follow(subjects, position);
  }

  /** Reads through a consumer that lasts only for this read. */
  async *#consume(filter: Partial<ConsumerConfig>): AsyncGenerator<Timed, void> {
    const { manager, deletions } = this.connection;
    let name: string | undefined;
    try {
      const config = {
        ack_policy: AckPolicy.None,
        mem_storage: true,
        num_replicas: 1,
        inactive_threshold: nanos(120_000),
      };
      const add = () => deletions.guard(this.stream, manager.consumers.add(this.stream.name, { ...config, ...filter }));
      const info = await (this.direct ? add() : retryDuringElection(this.connection, add));
      name = info.name;

      for (let left = info.num_pending, read = 0; left > 0;) {
        const batch: Timed[] = [];
        for await (const message of pull(this.connection, info, Math.min(left, BATCH))) {
          const { subject, seq, data, headers, info: place } = message;
          if (place.deliverySequence !== ++read) throw interrupted();
          batch.push({ subject, seq, data, headers, time: place.timestampNanos / 1e6 });
          left = Math.min(left - 1, place.pending);
          if (left === 0) break;
        }
        if (batch.length === 0) throw interrupted();
        yield* batch;
      }
    } catch (error) {
      throw storeError(error);
    } finally {
      // If this fails, the server removes it when it has been idle.
      if (name) manager.consumers.delete(this.stream.name, name).catch(() => undefined);
    }
  }
}
