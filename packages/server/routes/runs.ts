import { z } from "zod";
import { type JsonSchema, TroupeError, type Workflow } from "#troupe";
import { compareVersions, isConversation, quote, toJsonSchema } from "#troupe/internal";
import { wholeNumber } from "../paging.ts";
import { route } from "../route.ts";
import { listQuery, listRuns } from "../run-list.ts";
import { Graph, Inspection, Run, RunPage, Workflows } from "../shapes.ts";
import { typesField, withTypes } from "../typed-values.ts";

export const startFields = {
  id: z.string().optional().describe("Default: a random one."),
  params: z.record(z.string(), z.unknown()).optional(),
  budget: z.record(z.string(), z.number().min(0)).optional().describe("Such as `totalTokens` or `costUsd`."),
  tags: z.record(z.string(), z.string()).optional().describe("Up to 16, by which the run can be found."),
  tenant: z.string().optional().describe("Tenants take turns at slots and limits."),
  priority: z.int().optional().describe("A higher one goes first. Default: 0."),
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
    query: listQuery,
    reply: RunPage,
    handle: (api) => listRuns(api, api.query),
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
    async handle({ troupe, attendant, id, query }) {
      const run = await troupe.run(id).status(query);
      const conversation = run.actor && (await isConversation(troupe, id)) ? (true as const) : undefined;
      return { ...run, waiting: attendant.withProblem(run), conversation };
    },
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
