import {
  type Blobs,
  type Checkpoints,
  decodeRecord,
  encodeRecord,
  type Journal,
  type JournalRecord,
  type Position,
  type Registers,
} from "#core";
import type { Database } from "./database.ts";
import { markChanged } from "./run-index.ts";
import { noteRemoval, removalsIn } from "./removals.ts";
import { LAST } from "./rows.ts";

const PAGE_ROWS = 256;

/** Inside a write. A position may be free because it was trimmed, so the record before it must be there too. */
export function appendTo(db: Database, run: string, after: Position, bytes: Uint8Array): Position | undefined {
  const follows = after === 0 ? !db.last(["journal", run]) : db.has(["journal", run, after]);
  const position = (after || removalsIn(db).floor) + 1;
  if (!follows || !db.add(["journal", run, position], bytes)) return undefined;
  markChanged(db, run);
  return position;
}

export const endOf = (db: Database, run: string): Position =>
  Number(db.lastKeys(["journal", run], undefined, 1)[0]?.[2] ?? 0);

export function journalIn(db: Database): Journal {
  return {
    append: (run, after, bytes) => db.write(() => appendTo(db, run, after, bytes), bytes.length),

    async *read(run, after) {
      for (let from = after + 1, more = true; more;) {
        const rows = db.refresh().rows(["journal", run], { from, limit: PAGE_ROWS });
        for (const { key, value } of rows) yield { position: Number(key[2]), bytes: value };
        more = rows.length === PAGE_ROWS;
        from = Number(rows.at(-1)?.key[2]) + 1;
      }
    },

    trim: (run, before) =>
      db.write(() => db.keys(["journal", run], ["journal", run, before]).forEach((key) => db.remove(key))),

    end: async (run) => endOf(db.refresh(), run),

    remove: (run, end) =>
      db.write(() => {
        if (endOf(db, run) !== end) return;
        noteRemoval(db, end, "journal");
        for (const key of db.keys(["journal", run])) db.remove(key);
        markChanged(db, run);
      }),

    async *latest() {
      for (let row = db.refresh().last(["journal"]); row;) {
        const run = String(row.key[1]);
        yield { run, bytes: row.value };
        row = db.refresh().last(["journal"], ["journal", run]);
      }
    },
  };
}

export function checkpointsIn(db: Database): Checkpoints {
  return {
    save: (run, position, bytes) =>
      db.write(() => {
        const saved = db.keys(["checkpoint", run]);
        if (saved.some((key) => Number(key[2]) > position)) return;
        for (const key of saved) db.remove(key);
        db.put(["checkpoint", run, position], bytes);
      }, bytes.length),
    load: async (run) => db.refresh().last(["checkpoint", run])?.value,
    remove: (run, upTo) =>
      db.write(() => db.keys(["checkpoint", run], ["checkpoint", run, upTo + 1]).forEach((key) => db.remove(key))),
  };
}

export function blobsIn(db: Database): Blobs {
  return {
    async put(run, hash, bytes) {
      if (!db.refresh().has(["blob", run, hash]))
        await db.write(() => db.put(["blob", run, hash], bytes), bytes.length);
    },
    get: async (run, hash) => db.refresh().get(["blob", run, hash]),
    remove: (run, hash) => db.write(() => db.remove(["blob", run, hash])),
    list: async (run) =>
      db
        .refresh()
        .keys(["blob", run])
        .map((key) => String(key[2])),
  };
}

export function registersIn(db: Database): Registers {
  const read = (name: string) => {
    const stored = db.get(["register", name]);
    return stored && decodeRecord<JournalRecord>(stored, "A register", "position");
  };
  return {
    read: async (name) => (db.refresh(), read(name)),
    write: (name, position, bytes) =>
      db.write(() => {
        if ((read(name)?.position ?? 0) !== position) return false;
        db.put(["register", name], encodeRecord({ position: (position || removalsIn(db).floor) + 1, bytes }));
        return true;
      }, bytes.length),
    remove: (name, position) =>
      db.write(() => {
        if (read(name)?.position !== position) return;
        noteRemoval(db, position, "register");
        db.remove(["register", name]);
      }),
    names: async (prefix) =>
      db
        .refresh()
        .keys(["register", prefix], ["register", prefix + LAST])
        .map((key) => String(key[1])),
  };
}
