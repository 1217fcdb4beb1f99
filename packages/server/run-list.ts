import { z } from "zod";
import type { RunStatus, RunSummary } from "#troupe";
import { hasTags, RUN_STATUSES } from "#troupe/internal";
import { cursorAt, cursorField, limitOf, positionOf } from "./paging.ts";
import type { Api } from "./route.ts";
import { newestFirst } from "./run-cache.ts";
import { type RunPage, Status } from "./shapes.ts";

const pairOf = (tag: string) => tag.split(/=(.*)/s, 2) as [string, string];

export const listQuery = z.strictObject({
  status: z
    .string()
    .transform((list) => list.split(","))
    .pipe(z.array(Status))
    .optional()
    .describe("One or more, with commas between."),
  workflow: z.string().optional(),
  tag: z
    .string()
    .transform((list) => list.split("\n"))
    .pipe(z.array(z.string().includes("=", "A tag must be NAME=VALUE")))
    .optional()
    .describe("`NAME=VALUE`. Repeat it for runs that have several."),
  q: z
    .string()
    .optional()
    .describe("Words that must all be in the id, the workflow's name, the tags or the error. This reads every run."),
  forkedFrom: z.string().optional().describe("Only the forks of this run."),
  actors: z.stringbool().optional().describe("`true` lists keyed actors instead."),
  limit: limitOf(50, 1000),
  cursor: cursorField,
});

type Query = z.infer<typeof listQuery>;

/** The page, with one more run if there is another page; and how many of each status match the other filters. */
interface Found {
  runs: RunSummary[];
  counts: RunPage["counts"];
}

const tagsOf = ({ tag = [] }: Query) => Object.fromEntries(tag.map(pairOf));

function mentions(search: string): (run: RunSummary) => boolean {
  const words = search.toLowerCase().split(/\s+/);
  return ({ id, workflow, tags = {}, error }) => {
    const parts = [id, workflow, ...Object.entries(tags).map((pair) => pair.join("=")), error?.code, error?.message];
    const text = parts.join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  };
}

async function byWords({ cache }: Api, query: Query, words: string): Promise<Found> {
  const { status, workflow, forkedFrom, actors, limit, cursor } = query;
  const [tags, after] = [tagsOf(query), positionOf(cursor)];
  const found = (await (actors ? cache.actors : cache.runs).get())
    .filter((run) => (workflow ?? run.workflow) === run.workflow && (forkedFrom ?? run.forkedFrom) === run.forkedFrom)
    .filter((run) => hasTags(run.tags, tags))
    .filter(mentions(words));
  const counts: Found["counts"] = {};
  for (const run of found) counts[run.status] = (counts[run.status] ?? 0) + 1;
  const rest = found.filter((run) => (status?.includes(run.status) ?? true) && (!after || newestFirst(after, run) < 0));
  return { runs: rest.slice(0, limit + 1), counts };
}

async function byIndex({ troupe }: Api, query: Query): Promise<Found> {
  const { status, workflow, forkedFrom, actors, limit, cursor } = query;
  const filter = { workflow, forkedFrom, actors, tags: tagsOf(query) };
  const runs = await troupe.runs({ ...filter, status, after: positionOf(cursor), limit: limit + 1 });
  const counts: Found["counts"] = {};
  for (const own of Object.values(await troupe.counts(filter)))
    for (const [name, count] of Object.entries(own) as [RunStatus, number][])
      counts[name] = (counts[name] ?? 0) + count;
  return { runs, counts };
}

export async function listRuns(api: Api, query: Query): Promise<RunPage> {
  const { troupe, cache } = api;
  const { status = RUN_STATUSES, q, actors, limit } = query;
  const { runs, counts } = await (q === undefined ? byIndex(api, query) : byWords(api, query, q));
  const last = runs.length > limit ? runs[limit - 1] : undefined;
  const rows = runs.slice(0, limit).map(async (run) => {
    const { usage, progress, questions, waiting } = await cache.briefWithNodes(run);
    const needsNode = waiting.some(({ kind }) => kind === "node");
    const idle = run.status === "waiting" && waiting.length === 0 ? run.actor : undefined;
    return { ...run, usage, progress, openQuestions: questions.length, needsNode, idle };
  });
  return {
    runs: await Promise.all(rows),
    next: last && cursorAt(last),
    total: [...new Set(status)].reduce((sum, each) => sum + (counts[each] ?? 0), 0),
    counts,
    workflows: Object.keys(await troupe.counts({ actors })).sort(),
  };
}
