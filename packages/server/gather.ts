import { z } from "zod";
import type { RunStatus, RunSummary, Troupe } from "#troupe";
import { cursorAt, cursorField, limitOf, positionOf } from "./paging.ts";
import { newestFirst, type Position } from "./run-cache.ts";

/** How many runs one request reads. Past that it gives a short page, with a `next`. */
const MOST_READS = 500;
/** The same for the runs that it looks at, of which most have been read before. */
const MOST_RUNS = 5000;

export const pageQuery = z.strictObject({ limit: limitOf(50, 1000), cursor: cursorField });

interface Page {
  after: Position | undefined;
  limit: number;
}

export async function runsAndActors(troupe: Troupe, page: Page, status: RunStatus[]): Promise<RunSummary[]> {
  const lists = await Promise.all([false, true].map((actors) => troupe.runs({ ...page, status, actors })));
  return lists.flat().sort(newestFirst);
}

interface Search<Value, Item> {
  /** Where to look, newest first. */
  among: (page: Page) => Promise<RunSummary[]>;
  /** Set if each of those runs has an item, so that a page needs no more runs than its limit. */
  isExact?: boolean;
  /** A promise is a read of the store. */
  look: (run: RunSummary) => Value | Promise<Value>;
  pick: (value: Value) => Item[];
}

/** A page holds whole runs, so it can pass the limit. */
export async function gather<Value, Item>({ limit, cursor }: z.infer<typeof pageQuery>, search: Search<Value, Item>) {
  const most = search.isExact ? limit : MOST_RUNS;
  const runs = await search.among({ after: positionOf(cursor), limit: most + 1 });
  const items: (Item & { runId: string; runCreatedAt: number; workflow: string })[] = [];
  let reads = 0;
  for (const [index, run] of runs.entries()) {
    const value = search.look(run);
    if (value instanceof Promise) reads++;
    const about = { runId: run.id, runCreatedAt: run.createdAt, workflow: run.workflow };
    for (const item of search.pick(await value)) items.push({ ...about, ...item });
    if ((items.length >= limit || reads >= MOST_READS || index + 1 >= most) && run !== runs.at(-1))
      return { items, next: cursorAt(run) };
  }
  return { items };
}
