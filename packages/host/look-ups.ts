import { ignoring, type RunSummary } from "#core";
import type { NodeInfo, Run, RunResult } from "#runtime";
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

/** Gives nothing if there is no such run. */
export const statusIfAny = (run: Run): Promise<RunResult | undefined> => run.status().catch(ignoring("UNKNOWN_RUN"));

/** Whether the node has some version of the workflow or keyed executor of this name. */
export const hosts = ({ workflows }: NodeInfo, name: string): boolean => workflows.some((each) => each.name === name);
