import type { JournalRecord, Queued, Snapshot, SnapshotTable } from "#core";

type Rows = Map<string, Map<string, Uint8Array>>;

interface Contents extends Record<"blobs" | "pins" | "receipts", Rows> {
  journals: Map<string, JournalRecord[]>;
  checkpoints: Map<string, JournalRecord>;
  registers: Map<string, JournalRecord>;
  queued: Queued[];
}

const tableOf = (rows: Rows): SnapshotTable => ({
  async *keys() {
    for (const [run, own] of rows) for (const key of own.keys()) yield { run, key };
  },
  get: async (run, key) => rows.get(run)?.get(key),
});

/** A copy of all that a store in memory holds. */
export function snapshotOf(contents: Contents): Snapshot {
  const { journals, checkpoints, blobs, pins, receipts, registers, queued } = structuredClone(contents);
  return {
    journal: {
      async *read(run, after) {
        yield* journals.get(run)?.filter(({ position }) => position > after) ?? [];
      },
    },
    checkpoints: { load: async (run) => checkpoints.get(run)?.bytes },
    blobs: tableOf(blobs),
    pins: tableOf(pins),
    receipts: tableOf(receipts),
    async *runs() {
      for (const [run, records] of journals) if (records.length > 0) yield run;
    },
    async *queued() {
      yield* queued;
    },
    async *registers() {
      for (const [name, { bytes }] of registers) yield { name, bytes };
    },
    close: () => undefined,
  };
}
