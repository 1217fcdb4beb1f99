import { z } from "zod";
import { listSweeps, readSweep, type SweepReport, TroupeError } from "#troupe";
import { worstFirst } from "#troupe/internal";
import { limitOf, wholeNumber } from "../paging.ts";
import { route } from "../route.ts";
import { Sweep, Sweeps } from "../shapes.ts";

const CasePage = z.strictObject({
  offset: wholeNumber(0).default(0),
  limit: limitOf(50, 1000),
  variant: wholeNumber(1).optional().describe("Orders the cases by this variant alone, counted from 1."),
});

const MOST_PROBLEMS = 3;

function problemsOf({ variants }: SweepReport): Sweep["problems"] {
  const firstWith = new Map<string, string>();
  for (const { id, error } of variants.flatMap(({ runs }) => runs))
    if (error !== undefined && !firstWith.has(error)) firstWith.set(error, id);
  return [...firstWith].slice(0, MOST_PROBLEMS).map(([error, id]) => ({ id, error }));
}

function pageOf(report: SweepReport, { offset, limit, variant }: z.infer<typeof CasePage>): Sweep {
  const problems = problemsOf(report);
  if (variant !== undefined && variant > report.variants.length)
    throw new TroupeError("INVALID_ARGUMENT", `variant must be at most ${report.variants.length}.`);
  if (!report.results) return { ...report, problems };
  const ordered = variant === undefined ? report.results : worstFirst(report.results, variant - 1);
  const results = ordered.slice(offset, offset + limit);
  const shown = new Set<unknown>(results.map((result) => result.case));
  const variants = report.variants.map((each) => ({ ...each, runs: each.runs.filter((run) => shown.has(run.case)) }));
  return { ...report, problems, variants, results };
}

export const experimentRoutes = [
  route({
    name: "listSweeps",
    method: "GET",
    path: "/sweeps",
    summary: "The latest sweeps",
    reply: Sweeps,
    handle: async ({ troupe }) => ({ sweeps: await listSweeps(troupe) }),
  }),
  route({
    name: "showSweep",
    method: "GET",
    path: "/sweeps/{id}",
    summary: "A sweep's variants, with their scores and costs so far, and a page of its cases",
    query: CasePage,
    reply: Sweep,
    handle: async ({ troupe, id, query }) => pageOf(await readSweep(troupe, id), query),
  }),
];
