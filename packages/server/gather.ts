import { z } from "zod";
import type { RunStatus, RunSummary } from "#troupe";
import { cursorAt, cursorField, limitOf, positionOf } from "./paging.ts";
import { newestFirst, type RunCache } from "./run-cache.ts";

/** How many runs one request reads. Past that it gives a short page, with a `next`. */
const MOST_READS = 500;
/** The same for the runs that it looks at, of which most have been read before. */
const MOST_RUNS = 5000;

export const pageQuery = z.strictObject({ limit: limitOf(50, 1000), cursor: cursorField });

interface Search<Value, Item> {
  /** Default: any. */
  status?: RunStatus[];
  wanted?: (run: RunSummary) => boolean;
  /** A promise is a read of the store. */
  look: (run: RunSummary) => Value | Promise<Value>;
  pick: (value: Value) => Item[];
}

/** Gathers from runs and keyed actors, newest first. A page holds whole runs, so it can pass the limit. */
export async function gather<Value, Item>(
  cache: RunCache,
  { limit, cursor }: z.infer<typeof pageQuery>,
  search: Search<Value, Item>,
) {
  const page = { status: search.status, after: positionOf(cursor), limit: MOST_RUNS + 1 };
  const lists = await Promise.all([false, true].map((actors) => cache.troupe.runs({ ...page, actors })));
  const runs = lists.flat().sort(newestFirst);
  const items: (Item & { runId: string; runCreatedAt: number; workflow: string })[] = [];
  let reads = 0;
  for (const [index, run] of runs.entries()) {
    if (search.wanted?.(run) ?? true) {
      const value = search.look(run);
      if (value instanceof Promise) reads++;
      const about = { runId: run.id, runCreatedAt: run.createdAt, workflow: run.workflow };
      for (const item of search.pick(await value)) items.push({ ...about, ...item });
    }
    if ((items.length >= limit || reads >= MOST_READS || index + 1 >= MOST_RUNS) && run !== runs.at(-1))
      return { items, next: cursorAt(run) };
  }
  return { items };
}
