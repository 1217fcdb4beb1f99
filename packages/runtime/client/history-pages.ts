import type { Backend, StoredEvent } from "#core";
import type { Cursor, RunStore } from "../store/run-store.ts";

const MOST_RUNS = 16;
const KEPT_MS = 10_000;

interface Bookmark {
  /** The `seq` of the last event on the page before. */
  last: number;
  /** From the second page on: how far the journal has been folded, and the events from `last` up to there. */
  read?: { cursor: Cursor; events: StoredEvent[] };
  timer: NodeJS.Timeout;
}

/** Keeps the place of whoever reads a history page by page. Each page would otherwise fold the journal from its beginning. */
export class HistoryPages {
  readonly #bookmarks = new Map<string, Bookmark>();

  constructor(
    private readonly backend: Backend,
    private readonly store: RunStore,
  ) {}

  /** Notes a page that has been read. Only a full one is likely to be followed by another. */
  mark(run: string, page: StoredEvent[], limit: number, read?: Bookmark["read"]): void {
    const last = page[limit - 1]?.seq;
    if (last === undefined) return;
    this.#take(run);
    this.#bookmarks.set(run, { last, read, timer: setTimeout(() => this.#take(run), KEPT_MS).unref() });
    const [oldest = run] = this.#bookmarks.keys();
    if (this.#bookmarks.size > MOST_RUNS) this.#take(oldest);
  }

  /** Gives nothing unless the page follows the one before. It may repeat that one's last event, which a reader takes to see if there are more. */
  async next(run: string, from: number, limit: number): Promise<StoredEvent[] | undefined> {
    const last = this.#bookmarks.get(run)?.last;
    if (from <= 1 || (last !== from && last !== from - 1)) return undefined;
    const { read } = this.#take(run) ?? {};
    if (read && !(await this.#isStillStored(run, read.cursor))) return undefined;

    const events = read?.events.filter(({ seq }) => seq >= from) ?? [];
    const fresh: StoredEvent[] = [];
    const enough = () => {
      for (const event of fresh.splice(0)) if (event.seq >= from) events.push(event);
      return events.length >= limit;
    };
    const cursor = read?.cursor ?? (await this.store.load(run, { events: fresh, from, enough }));
    if (read && !enough()) await this.store.catchUp(run, cursor, { events: fresh, enough });
    if (!cursor.state || cursor.state.pruned) return undefined;
    enough();
    this.mark(run, events, limit, { cursor, events: events.slice(limit - 1) });
    return events.slice(0, limit);
  }

  /** What has been pruned or erased since must not be given from memory. */
  async #isStillStored(run: string, { position }: Cursor): Promise<boolean> {
    for await (const record of this.backend.journal.read(run, position - 1)) return record.position === position;
    return false;
  }

  #take(run: string): Bookmark | undefined {
    const bookmark = this.#bookmarks.get(run);
    clearTimeout(bookmark?.timer);
    this.#bookmarks.delete(run);
    return bookmark;
  }

  close(): void {
    for (const run of this.#bookmarks.keys()) this.#take(run);
  }
}
