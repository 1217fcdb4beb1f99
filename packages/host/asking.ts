import type { RunSummary } from "#core";
import { sessionOf, type Troupe } from "./troupe.ts";

/** A page of the runs and keyed actors that have open questions, newest first. */
export async function runsThatAsk(
  troupe: Troupe,
  page: { after: Pick<RunSummary, "createdAt" | "id"> | undefined; limit: number },
): Promise<RunSummary[]> {
  const runs: RunSummary[] = [];
  for await (const run of sessionOf(troupe).env.index.asking(page)) if (runs.push(run) === page.limit) break;
  return runs;
}
