import type { Cursor } from "./run-store.ts";

const MOST_RUNS = 64;
const KEPT_MS = 5000;

/** Keeps the runs that were read last for a moment, so that reading one again costs only what it has gained since. */
export class RecentCursors {
  readonly #kept = new Map<string, { cursor: Cursor; entries: number | undefined; timer: NodeJS.Timeout }>();

  keep(run: string, cursor: Cursor): void {
    this.take(run);
    const timer = setTimeout(() => this.take(run), KEPT_MS).unref();
    this.#kept.set(run, { cursor, entries: cursor.state?.entries, timer });
    const [oldest = run] = this.#kept.keys();
    if (this.#kept.size > MOST_RUNS) this.take(oldest);
  }

  peek(run: string): Cursor | undefined {
    return this.#kept.get(run)?.cursor;
  }

  /** The cursor is then the caller's alone. `RunStore.reread` brings it up to date. */
  take(run: string): Cursor | undefined {
    const kept = this.#kept.get(run);
    clearTimeout(kept?.timer);
    this.#kept.delete(run);
    // An entry that has been applied to it since may never have been stored.
    return kept?.cursor.state?.entries === kept?.entries ? kept?.cursor : undefined;
  }

  clear(): void {
    for (const run of this.#kept.keys()) this.take(run);
  }
}
