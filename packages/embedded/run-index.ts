import { decodeRecord, encodeRecord, type IndexStore, type IndexView, type Position } from "#core";
import type { Database, Key } from "./database.ts";

/** Counts the index's commits. It is absent until every journal has been marked as changed, or indexed. */
const VERSION: Key = ["index-version"];
const MARK = encodeRecord({});
const RUNS_PER_COMMIT = 1000;

/** Inside a write. The mark stays until the run is indexed, so that most appends touch no further page. */
export function markChanged(db: Database, run: string): void {
  if (!db.has(["changed", run])) db.put(["changed", run], MARK);
}

function versionIn(db: Database): number | undefined {
  const stored = db.get(VERSION);
  return stored && decodeRecord<{ version: number }>(stored, "The index of runs", "version").version;
}

/** It starts from the time, so that no view from before the index was cleared can commit. */
async function markAll(db: Database): Promise<void> {
  const markBefore = (before: Key | undefined) => {
    for (let count = 0; count < RUNS_PER_COMMIT; count++) {
      const run = db.lastKeys(["journal"], before, 1)[0]?.[1];
      if (run === undefined) return void (db.has(VERSION) || db.put(VERSION, encodeRecord({ version: Date.now() })));
      markChanged(db, String(run));
      before = ["journal", run];
    }
    return before;
  };
  for (let next = await db.write(() => markBefore(undefined)); next;) {
    const before = next;
    next = await db.write(() => markBefore(before));
  }
}

function viewOf(db: Database): IndexView {
  const version = versionIn(db.refresh());
  const positions = new Map<string, Position | undefined>();
  const marked = (limit: number) => db.refresh().lastKeys(["changed"], undefined, limit);
  const positionOf = (run: string) => db.lastKeys(["journal", run], undefined, 1)[0]?.[2] as Position | undefined;
  return {
    lagsBy: async (count) => marked(count).length === count,

    async changes() {
      const changed = new Map<string, Uint8Array | undefined>();
      for (const [, run] of marked(RUNS_PER_COMMIT)) {
        const last = db.last(["journal", String(run)]);
        positions.set(String(run), last?.key[2] as Position | undefined);
        changed.set(String(run), last?.value);
      }
      return { changed, more: changed.size === RUNS_PER_COMMIT };
    },

    get: async (keys) => (db.refresh(), keys.map((key) => db.get(["index", key]))),

    async keys(ranges) {
      db.refresh();
      return ranges.map(({ after, before, limit }) =>
        db
          .lastKeys(["index", after], ["index", before], limit + 1)
          .flatMap(([, key]) => (key === before ? [] : String(key)))
          .slice(0, limit),
      );
    },

    commit: (rows) =>
      db.write(() => {
        if (version === undefined || versionIn(db) !== version) return false;
        db.put(VERSION, encodeRecord({ version: version + 1 }));
        for (const [key, bytes] of rows) {
          if (bytes) db.put(["index", key], bytes);
          else db.remove(["index", key]);
        }
        for (const [run, position] of positions) if (positionOf(run) === position) db.remove(["changed", run]);
        return true;
      }, 200 * rows.size),
  };
}

export function indexIn(db: Database): IndexStore {
  return {
    async open() {
      if (!db.refresh().has(VERSION)) await markAll(db);
      return viewOf(db);
    },
    clear: () => db.write(() => [VERSION, ...db.keys(["index"])].forEach((key) => db.remove(key))),
  };
}
