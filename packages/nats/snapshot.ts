import { DeliverPolicy } from "nats";
import { type Backend, decodeRecord, type Position, type Queued, type Snapshot, type SnapshotTable } from "#core";
import type { Connection } from "./connection.ts";
import type { Objects } from "./objects.ts";
import { type Stored, StreamReader } from "./stream-reader.ts";
import { lastToken, type Layout, type Stream } from "./streams.ts";

/** A queue is read on past the end that it had, since a message can be moved there. One that keeps growing must not hold the reader for ever. */
const QUEUE_PASSES = 4;
const REGISTERS_AT_ONCE = 16;

/** The messages on some subjects of a stream, one request for each, so that any of them may go meanwhile. */
class Subjects {
  readonly #reader: StreamReader;
  #read: Position = 0;

  constructor(
    connection: Connection,
    stream: Stream,
    private readonly filter: string,
  ) {
    this.#reader = new StreamReader(connection, stream, false);
  }

  async end(): Promise<Position> {
    return (await this.#reader.last(this.filter))?.seq ?? 0;
  }

  async *between(after: Position, until: Position): AsyncGenerator<Stored> {
    while (after < until) {
      const message = await this.#reader.next(this.filter, after);
      if (!message || message.seq > until) return;
      after = message.seq;
      yield message;
    }
  }

  /** Those that no earlier call has given. */
  async *unread(): AsyncGenerator<Stored> {
    for (let pass = 0; pass < QUEUE_PASSES; pass++) {
      const end = await this.end();
      if (end <= this.#read) return;
      yield* this.between(this.#read, end);
      this.#read = end;
    }
  }
}

type Ports = Pick<Backend, "journal" | "checkpoints" | "pins" | "receipts" | "registers">;

/** JetStream shows no stream as it once was. But the journals share one, which only grows while a backup holds pruning off. */
export function snapshotOf(connection: Connection, layout: Layout, objects: Objects, ports: Ports): Snapshot {
  const under = (stream: Stream, filter: string) => new Subjects(connection, stream, `${stream.prefix}.${filter}`);
  const journals = new StreamReader(connection, layout.journal, layout.replicas === 1);
  const allJournals = `${layout.journal.prefix}.*`;
  const [commands, timers] = [under(layout.commands, ">"), under(layout.timers, ">")];
  const tables = {
    blobs: under({ name: `OBJ_${layout.bucket}`, prefix: `$O.${layout.bucket}` }, "M.*"),
    pins: under(layout.latest, "pin.*.*"),
    receipts: under(layout.receipts, "*.*"),
  };
  const ends = { journal: 0, blobs: 0, pins: 0, receipts: 0 };
  const end = () => under(layout.journal, "*").end();

  async function* messagesIn(after: Position, until: Position, headers_only: boolean): AsyncGenerator<Stored> {
    if (after >= until) return;
    const from = { deliver_policy: DeliverPolicy.StartSequence, opt_start_seq: after + 1 };
    for await (const message of journals.scan({ filter_subject: allJournals, ...from, headers_only })) {
      if (message.seq <= until) yield message;
      if (message.seq >= until) return;
    }
  }

  async function runsWrittenSinceCut(): Promise<Set<string>> {
    const runs = new Set<string>();
    for await (const { subject } of messagesIn(ends.journal, await end(), true)) runs.add(lastToken(subject));
    return runs;
  }

  const tableOf = (kind: "pins" | "receipts"): SnapshotTable => ({
    async *keys() {
      for await (const { subject } of tables[kind].between(0, ends[kind])) {
        const [run = "", key = ""] = subject.split(".").slice(-2);
        yield { run, key };
      }
    },
    get: (run, key) => ports[kind].get(run, key),
  });

  return {
    journal: ports.journal,
    checkpoints: ports.checkpoints,
    pins: tableOf("pins"),
    receipts: tableOf("receipts"),
    blobs: {
      async *keys() {
        for await (const { subject } of tables.blobs.between(0, ends.blobs)) {
          const [run = "", key = ""] = Buffer.from(lastToken(subject), "base64url").toString().split("/");
          // These hold the bytes of oversized registers and letters, which are read through those.
          if (run !== "=outbox" && !run.startsWith("=register.")) yield { run, key };
        }
      },
      get: (run, key) => objects.get(run, key),
    },
    stream: {
      end,
      async cut() {
        ends.journal = await end();
        ends.blobs = (await objects.exist()) ? await tables.blobs.end() : 0;
        [ends.pins, ends.receipts] = await Promise.all([tables.pins.end(), tables.receipts.end()]);
        return ends.journal;
      },
      async *records(after, until) {
        for await (const message of messagesIn(after, until, false))
          yield { run: lastToken(message.subject), position: message.seq, bytes: await objects.unwrap(message) };
      },
    },

    /** The server lists each journal's last record. Only a run that has been written since the cut can come late, or twice. */
    async *runs() {
      let written: Set<string> | undefined;
      const lasts = { filter_subject: allJournals, deliver_policy: DeliverPolicy.LastPerSubject, headers_only: true };
      for await (const { subject, seq } of journals.scan(lasts)) {
        written ??= await runsWrittenSinceCut();
        if (seq > ends.journal) break;
        if (!written.has(lastToken(subject))) yield lastToken(subject);
      }
      yield* written ?? [];
    },

    /** Timers first, since one that is due becomes a command. */
    async *queued() {
      for await (const { data } of timers.unread()) {
        const { queue, run, bytes, at } = decodeRecord<Required<Queued>>(data, "A timer", "at");
        yield { queue, run, bytes, at };
      }
      for await (const message of commands.unread()) {
        const [queue = ""] = message.subject.slice(layout.commands.prefix.length + 1).split(".");
        // Such a subject is no queue: it holds what a restore works out again.
        if (queue.startsWith("=")) continue;
        const bytes = await objects.tryUnwrap(message);
        if (bytes) yield { queue, run: lastToken(message.subject), bytes };
      }
    },

    /** By name, since each write moves a register to the stream's end, and a busy one could stay ahead of a reader. */
    async *registers() {
      const names = await ports.registers.names("");
      for (let first = 0; first < names.length; first += REGISTERS_AT_ONCE) {
        const read = async (name: string) => ({ name, bytes: (await ports.registers.read(name))?.bytes });
        for (const { name, bytes } of await Promise.all(names.slice(first, first + REGISTERS_AT_ONCE).map(read)))
          if (bytes) yield { name, bytes };
      }
    },
    close: () => undefined,
  };
}
