import { type BacklogEntry, type BacklogLane, encodeRecord } from "#core";
import type { Database, Key } from "./database.ts";

const MARK = encodeRecord({});
const PAGE_ROWS = 256;

/** A row's twin has the same parts with the run first, so that removing a run need not search the lanes. */
const twinOf = ([, ...parts]: Key): Key => ["queued", ...parts.slice(-1), ...parts.slice(0, -1)];
const rowOf = ([, ...parts]: Key): Key => ["backlog", ...parts.slice(1), ...parts.slice(0, 1)];

/** The runs that have not begun. A row is only its key: the queue, the lane, the run's place in it, and the run. */
export class Backlog {
  /** By lane, the place before which this process has found no run that it wants. */
  readonly #skipped = new Map<string, number>();

  constructor(private readonly db: Database) {}

  /** Inside a write. */
  add({ queue, lane, run }: BacklogEntry, order: number): void {
    const key: Key = ["backlog", queue, lane, order, run];
    this.db.put(key, MARK);
    this.db.put(twinOf(key), MARK);
  }

  /** Inside a write. */
  remove(key: Key): void {
    this.db.remove(key);
    this.db.remove(twinOf(key));
  }

  lanes(): BacklogLane[] {
    const lanes: BacklogLane[] = [];
    for (let before: Key | undefined; ;) {
      const [, queue, lane] = this.db.lastKeys(["backlog"], before, 1)[0] ?? [];
      if (queue === undefined || lane === undefined) return lanes;
      lanes.push({ queue: String(queue), lane: String(lane) });
      before = ["backlog", queue, lane];
    }
  }

  /** The keys of a lane's first rows whose runs are wanted. */
  first({ queue, lane }: BacklogLane, count: number, wants: (run: string) => boolean): Key[] {
    const [name, found] = [`${queue}.${lane}`, [] as Key[]];
    for (let from = this.#skipped.get(name) ?? 0, more = true; more;) {
      const limit = Math.max(count, from > 0 ? PAGE_ROWS : 0);
      const rows = this.db.rows(["backlog", queue, lane], { from, limit });
      for (const { key } of rows) {
        from = Number(key[3]) + 1;
        if (wants(String(key[4]))) found.push(key);
        else if (found.length === 0) this.#skipped.set(name, from);
        if (found.length === count) return found;
      }
      more = rows.length === limit;
    }
    return found;
  }

  /** For when this process has come to want more runs. */
  reconsider(): void {
    this.#skipped.clear();
  }

  /** Each twin comes after its row, since it is the only way to that. */
  keysOf(run: string): Key[] {
    return this.db.keys(["queued", run]).flatMap((twin) => [rowOf(twin), twin]);
  }
}
