import { decodeRecord, type JournalRecord, type Snapshot, type SnapshotTable } from "#core";
import { decodeRow, decodeTimer } from "./command-rows.ts";
import type { Database } from "./database.ts";
import { type Key, LAST, type Row } from "./rows.ts";

/** One read transaction. While it lasts, LMDB reuses no page that it can see. */
export function snapshotOf(db: Database): Snapshot {
  const reading = db.beginReading();

  /** No cursor stays open between two rows, since the store may be closed at any time. */
  function* keysUnder(prefix: Key, start = prefix): Generator<Key> {
    const end: Key = [...prefix, LAST];
    for (let page = reading.keys(start, end); page.length > 0; page = reading.keys([...(page.at(-1) as Key), 0], end))
      yield* page;
  }

  function* rowsUnder(prefix: Key, start = prefix): Generator<Row> {
    for (const key of keysUnder(prefix, start)) yield { key, value: reading.get(key) as Uint8Array };
  }

  const tableOf = (kind: string): SnapshotTable => ({
    async *keys() {
      for (const [, run, key] of keysUnder([kind])) yield { run: String(run), key: String(key) };
    },
    get: async (run, key) => reading.get([kind, run, key]),
  });

  return {
    journal: {
      async *read(run, after) {
        for (const { key, value } of rowsUnder(["journal", run], ["journal", run, after + 1]))
          yield { position: Number(key[2]), bytes: value };
      },
    },
    checkpoints: { load: async (run) => [...rowsUnder(["checkpoint", run])].at(-1)?.value },
    blobs: tableOf("blob"),
    pins: tableOf("pin"),
    receipts: tableOf("receipt"),
    async *runs() {
      let last: string | undefined;
      for (const [, run] of keysUnder(["journal"])) if (run !== last) yield (last = String(run));
    },
    async *queued() {
      for (const { key, value } of rowsUnder(["timer"])) {
        const timer = decodeTimer(value);
        // A restore sets a damaged one again, from its run's journal.
        if (timer) yield { ...timer, at: Number(key[1]) };
      }
      for (const row of rowsUnder(["command"])) {
        const { queue, run, bytes } = decodeRow(row);
        yield { queue, run, bytes };
      }
    },
    async *registers() {
      for (const { key, value } of rowsUnder(["register"]))
        yield { name: String(key[1]), bytes: decodeRecord<JournalRecord>(value, "A register", "position").bytes };
    },
    close: () => reading.end(),
  };
}
