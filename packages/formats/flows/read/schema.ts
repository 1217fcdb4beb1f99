import { z } from "zod";

export const MAX_NODES = 1000;
export const MAX_EDGES = 5000;
export const DEFAULT_MAX_VISITS = 100;
/** The longest that a timer can run. */
const LONGEST_MS = 2 ** 31 - 1;

const count = z.int().min(1);
const name = z
  .string()
  .min(1)
  .max(200)
  .regex(/^[^\p{Cc}\p{Cs}]*$/u, "must not hold control characters");
const id = z
  .string()
  .max(200)
  .regex(/^(?![\d-]*$)[\p{L}\p{M}\p{N}_-]+$/u, "may hold only letters, digits, - and _, and must be no number");
const ids = z.union([z.string(), z.array(z.string()).min(1).max(MAX_NODES)]);
const label = z.string().optional();
const fields = z.record(z.string(), z.unknown());

const retry = z.union([
  z.int().min(0).describe("How many more tries follow a failure."),
  z.strictObject({
    attempts: count.describe("Counts the first."),
    delayMs: z.number().min(0).max(LONGEST_MS).optional(),
    factor: z.number().positive().optional().describe("Multiplies the delay after each failure. Default: 2."),
  }),
]);

const place = z.union([
  name.describe("A node's name."),
  z.strictObject({
    node: name.optional(),
    labels: z.record(z.string(), z.union([name, z.number(), z.boolean()])).optional(),
    device: name.optional(),
  }),
]);

export const nodeSchema = z.strictObject({
  id: id.describe("Expressions read the node's output under this name."),
  use: z.string().describe("An adapter's action, such as fs.read-file."),
  with: fields.nullish().describe("The action's fields. Any text in them may hold {{ placeholders }}."),
  review: z.union([z.boolean(), fields]).optional().describe("The review gate of an ai node, with its thresholds."),
  retry: retry.optional(),
  timeoutMs: z.number().positive().max(LONGEST_MS).optional().describe("For each attempt."),
  place: place.optional().describe("Where in a cluster the action runs."),
  maxVisits: count.optional().describe("How often the loop that it is in may go round."),
  label,
  description: label,
  position: z.unknown().optional().describe("For editors' layout."),
});

export const edgeSchema = z.strictObject({
  from: ids,
  to: ids,
  on: z.enum(["pass", "fail", "always"]).optional().describe("The outcome that the edge follows. Default: pass."),
  when: z
    .union([z.string().min(1), z.boolean()])
    .optional()
    .describe("A condition, such as {{ find.count }} > 0."),
  label,
});

const members = z.array(z.string()).min(1).optional();

export const subflowSchema = z.strictObject({
  id,
  nodes: members.describe("The ids of its nodes."),
  nodeIds: members.describe("The same as nodes."),
  retry: retry.optional(),
  label,
});

const limits = z.record(z.string(), count).optional();

export const flowSchema = z.strictObject({
  $schema: z.string().optional(),
  flow: name.describe("The workflow's name."),
  name: label.describe("A title for people."),
  version: z.union([z.string(), z.number()]).optional(),
  description: label,
  workspace: z.string().min(1).optional().describe("The workspace of a run that names none, relative to this file."),
  memory: name.optional().describe("The working memory of a run that names none."),
  maxParallel: count.optional().describe("How many nodes may run at once. Default: 1."),
  maxParallelNodes: count.optional().describe("The same as maxParallel."),
  max_parallel_nodes: count.optional().describe("The same as maxParallel."),
  nodeTypeLimits: limits.describe("How many nodes may run at once of an adapter, or of the kind action."),
  node_type_limits: limits.describe("The same as nodeTypeLimits."),
  maxVisits: count
    .optional()
    .describe(`How often a loop may go round. Without it, a loop fails after ${DEFAULT_MAX_VISITS} rounds.`),
  nodes: z.array(nodeSchema).min(1).max(MAX_NODES, `may hold at most ${MAX_NODES} nodes`),
  edges: z.array(edgeSchema).max(MAX_EDGES, `may hold at most ${MAX_EDGES} edges`).nullish(),
  subflows: z.array(subflowSchema).max(MAX_NODES).nullish(),
  output: z.unknown().optional().describe("The run's output. Default: that of the last node that succeeded."),
});

/** A flow file's content. */
export type FlowDefinition = z.input<typeof flowSchema>;
