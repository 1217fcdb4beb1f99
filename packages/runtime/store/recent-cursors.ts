import type { Cursor } from "./run-store.ts";

const MOST_RUNS = 64;
const KEPT_MS = 5000;

/** Keeps the runs that were read last for a moment, so that reading one again costs only what it has gained since. */
export class RecentCursors {
  readonly #kept = new Map<string, { cursor: Cursor; timer: NodeJS.Timeout }>();

  keep(run: string, cursor: Cursor): void {
    this.take(run);
    this.#kept.set(run, { cursor, timer: setTimeout(() => this.take(run), KEPT_MS).unref() });
    const [oldest = run] = this.#kept.keys();
    if (this.#kept.size > MOST_RUNS) this.take(oldest);
  }

  /** The cursor is then the caller's alone. `RunStore.reread` brings it up to date. */
  take(run: string): Cursor | undefined {
    const kept = this.#kept.get(run);
    clearTimeout(kept?.timer);
    this.#kept.delete(run);
    return kept?.cursor;
  }

  clear(): void {
    for (const run of this.#kept.keys()) this.take(run);
  }
}
