import { AckPolicy, type ConsumerConfig, type MsgHdrs, nanos } from "nats";
import { TroupeError } from "#core";
import type { Connection } from "./connection.ts";
import { apiCodeOf, NO_MESSAGE, storeError } from "./errors.ts";
import type { Stream } from "./streams.ts";

export interface Stored {
  subject: string;
  seq: number;
  data: Uint8Array;
  headers?: MsgHdrs | undefined;
}

/** Even at a mebibyte each, this many stay below what makes the server drop a slow reader. */
const BATCH = 48;
const REQUEST_MS = 5000;

const interrupted = () => new TroupeError("STORE_UNAVAILABLE", "Reading from JetStream was interrupted.");

/** Reads one stream, without ever seeing it as it was before an acknowledged write. */
export class StreamReader {
  constructor(
    private readonly connection: Connection,
    private readonly stream: Stream,
    /** Direct reads are quicker, but any replica may answer them, however far behind. */
    private readonly direct: boolean,
  ) {}

  last(subject: string): Promise<Stored | undefined> {
    return this.#get({ last_by_subj: subject });
  }

  next(subject: string, after: number): Promise<Stored | undefined> {
    return this.#get({ seq: after + 1, next_by_subj: subject });
  }

  async #get(query: { last_by_subj: string } | { seq: number; next_by_subj: string }): Promise<Stored | undefined> {
    const { nats, manager } = this.connection;
    try {
      if (!this.direct) {
        const { subject, seq, data, header } = await manager.streams.getMessage(this.stream.name, query);
        return { subject, seq, data, headers: header };
      }
      const request = JSON.stringify(query);
      const { data, headers } = await nats.request(`$JS.API.DIRECT.GET.${this.stream.name}`, request, {
        timeout: REQUEST_MS,
      });
      if (headers?.code === 404) return undefined;
      if (!headers || headers.hasError) throw interrupted();
      return { subject: headers.last("Nats-Subject"), seq: Number(headers.last("Nats-Sequence")), data, headers };
    } catch (error) {
      if (apiCodeOf(error) === NO_MESSAGE) return undefined;
      throw storeError(error);
    }
  }

  /** The messages that the filter selects at this moment, through a consumer that lasts only for this read. */
  async *scan(filter: Partial<ConsumerConfig>): AsyncGenerator<Stored & { time: number }> {
    const { manager, jetstream } = this.connection;
    let name: string | undefined;
    try {
      const config = {
        ack_policy: AckPolicy.None,
        mem_storage: true,
        num_replicas: 1,
        inactive_threshold: nanos(120_000),
      };
      const info = await manager.consumers.add(this.stream.name, { ...config, ...filter });
      name = info.name;
      const consumer = jetstream.consumers.getPullConsumerFor(info);

      for (let left = info.num_pending, read = 0; left > 0;) {
        const batch: (Stored & { time: number })[] = [];
        for await (const message of await consumer.fetch({
          max_messages: Math.min(left, BATCH),
          expires: REQUEST_MS,
        })) {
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
