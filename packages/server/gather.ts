import { z } from "zod";
import type { RunSummary } from "#troupe";
import { after, cursorAt, cursorField, limitOf } from "./paging.ts";
import { newestFirst, type RunCache } from "./run-cache.ts";

/** How many runs one request reads. Past that it gives a short page, with a `next`. */
const MOST_READS = 500;

export const pageQuery = z.strictObject({ limit: limitOf(50, 1000), cursor: cursorField });

interface Search<Value, Item> {
  wanted: (run: RunSummary) => boolean;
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
  const all = (await Promise.all([cache.runs.get(), cache.actors.get()])).flat();
  const runs = after(all.filter(search.wanted).sort(newestFirst), cursor);
  const items: (Item & { runId: string; workflow: string })[] = [];
  let reads = 0;
  for (const run of runs) {
    const value = search.look(run);
    if (value instanceof Promise) reads++;
    for (const item of search.pick(await value)) items.push({ runId: run.id, workflow: run.workflow, ...item });
    if ((items.length >= limit || reads >= MOST_READS) && run !== runs.at(-1)) return { items, next: cursorAt(run) };
  }
  return { items };
}
