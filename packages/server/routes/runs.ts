import { z } from "zod";
import { type JsonSchema, type RunSummary, TroupeError, type Workflow } from "#troupe";
import { compareVersions, quote, toJsonSchema } from "#troupe/internal";
import { after, cursorAt, cursorField, limitOf, wholeNumber } from "../paging.ts";
import { route } from "../route.ts";
import { Graph, Inspection, Run, RunPage, Status, Workflows } from "../shapes.ts";
import { typesField, withTypes } from "../typed-values.ts";

export const startFields = {
  id: z.string().optional().describe("Default: a random one."),
  params: z.record(z.string(), z.unknown()).optional(),
  budget: z.record(z.string(), z.number().min(0)).optional().describe("Such as `totalTokens` or `costUsd`."),
  breakAt: z.array(z.string()).optional().describe("Executors before which the run pauses."),
};

function inputSchemaOf({ members, shape }: Workflow): JsonSchema | undefined {
  const first = members.get(shape.start);
  if (first?.kind === "workflow") return inputSchemaOf(first);
  return first?.spec.input && toJsonSchema(first.spec.input);
}

function workflowNamed(workflows: readonly Workflow[], name: string, version?: string | number): Workflow {
  const newest = workflows
    .filter((each) => each.name === name && (version === undefined || String(each.shape.version) === String(version)))
    .sort((a, b) => compareVersions(a.shape.version, b.shape.version))
    .at(-1);
  if (newest) return newest;
  const known = [...new Set(workflows.map((each) => quote(each.name)))].join(", ");
  const wanted = version === undefined ? quote(name) : `${quote(name)} of version ${version}`;
  const hint = known ? `It has ${known}.` : "It was given no workflow's file.";
  throw new TroupeError("UNKNOWN_WORKFLOW", `This server has no workflow ${wanted}. ${hint}`);
}

function mentions(search: string): (run: RunSummary) => boolean {
  const words = search.toLowerCase().split(/\s+/);
  return ({ id, workflow }) => words.every((word) => `${id} ${workflow}`.toLowerCase().includes(word));
}

export const runRoutes = [
  route({
    name: "listWorkflows",
    method: "GET",
    path: "/workflows",
    summary: "The workflows that this server can start, with the JSON Schemas of their inputs",
    reply: Workflows,
    handle: async ({ workflows }) => ({
      workflows: workflows.map((each) => ({
        name: each.name,
        version: each.shape.version,
        input: inputSchemaOf(each),
      })),
    }),
  }),
  route({
    name: "startRun",
    method: "POST",
    path: "/runs",
    summary: "Start a run. The same id and input again gives the same run",
    body: z.strictObject({
      workflow: z.string(),
      version: z.union([z.string(), z.number()]).optional().describe("Default: the newest."),
      input: z.unknown().optional(),
      types: typesField,
      ...startFields,
    }),
    status: 201,
    reply: Run,
    async handle({ troupe, workflows, start, body: { workflow, version, input, types, ...options } }) {
      const chosen = workflowNamed(workflows, workflow, version) as Workflow<unknown>;
      return (await troupe.start(chosen, withTypes(input, types), { ...start, ...options })).status();
    },
  }),
  route({
    name: "listRuns",
    method: "GET",
    path: "/runs",
    summary: "List runs, newest first",
    query: z.strictObject({
      status: z
        .string()
        .transform((list) => list.split(","))
        .pipe(z.array(Status))
        .optional()
        .describe("One or more, with commas between."),
      workflow: z.string().optional(),
      q: z.string().optional().describe("Words that must all be in the id or the workflow's name, in any case."),
      forkedFrom: z.string().optional().describe("Only the forks of this run."),
      actors: z.stringbool().optional().describe("`true` lists keyed actors instead."),
      limit: limitOf(50, 1000),
      cursor: cursorField,
    }),
    reply: RunPage,
    async handle({ cache, query: { status, workflow, q, forkedFrom, actors, limit, cursor } }) {
      const all = await (actors ? cache.actors : cache.runs).get();
      const found = (q === undefined ? all : all.filter(mentions(q)))
        .filter((run) => workflow === undefined || run.workflow === workflow)
        .filter((run) => forkedFrom === undefined || run.forkedFrom === forkedFrom);
      const counts: RunPage["counts"] = {};
      for (const run of found) counts[run.status] = (counts[run.status] ?? 0) + 1;
      const matching = found.filter((run) => status?.includes(run.status) ?? true);
      const rest = after(matching, cursor);
      const last = rest.length > limit ? rest[limit - 1] : undefined;
      const rows = rest.slice(0, limit).map(async (run) => {
        const { usage, questions, waiting } = await cache.briefWithNodes(run);
        return {
          ...run,
          usage,
          openQuestions: questions.length,
          needsNode: waiting.some(({ kind }) => kind === "node"),
        };
      });
      return {
        runs: await Promise.all(rows),
        next: last && cursorAt(last),
        total: matching.length,
        counts,
        workflows: [...new Set(all.map((run) => run.workflow))].sort(),
      };
    },
  }),
  route({
    name: "showRun",
    method: "GET",
    path: "/runs/{id}",
    summary: "A run as it is now",
    query: z.strictObject({
      all: z.stringbool().optional().describe("`true` lists every wait, and the usage of each item."),
    }),
    reply: Run,
    handle: ({ troupe, id, query }) => troupe.run(id).status(query),
  }),
  route({
    name: "showGraph",
    method: "GET",
    path: "/runs/{id}/graph",
    summary: "A run's graph",
    reply: Graph,
    handle: ({ troupe, id }) => troupe.run(id).graph(),
  }),
  route({
    name: "inspectRun",
    method: "GET",
    path: "/runs/{id}/state",
    summary: "A run's state just after an event",
    query: z.strictObject({ seq: wholeNumber(1).optional().describe("Default: the last.") }),
    reply: Inspection,
    handle: ({ troupe, id, query }) => troupe.run(id).inspect(query.seq),
  }),
];
