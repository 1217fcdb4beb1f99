import { z } from "zod";

const OPERATORS = [
  "equals",
  "not_equals",
  "in",
  "not_in",
  "less_than",
  "less_than_or_equals",
  "greater_than",
  "greater_than_or_equals",
] as const;

export const mapping = z.record(z.string(), z.unknown());
export const names = z.array(z.string()).nullish();
const text = z.string().nullish();
const count = z.int().min(1);

export interface Predicate {
  path?: string | null;
  op?: (typeof OPERATORS)[number] | null;
  value?: unknown;
  exists?: boolean | null;
  all_of?: readonly Predicate[] | null;
  any_of?: readonly Predicate[] | null;
  not?: Predicate | null;
}

const predicate: z.ZodType<Predicate> = z
  .looseObject({
    path: text.describe("One whole ${...} reference."),
    op: z.enum(OPERATORS).nullish(),
    value: z.unknown().optional(),
    exists: z.boolean().nullish(),
    all_of: z.lazy(() => z.array(predicate).min(1)).nullish(),
    any_of: z.lazy(() => z.array(predicate).min(1)).nullish(),
    not: z.lazy(() => predicate).nullish(),
  })
  .meta({ id: "predicate" });

const common = {
  id: z.string().regex(/^[a-zA-Z_][a-zA-Z0-9_]*$/, "must be letters, digits and underscores, and begin with no digit"),
  description: text,
  depends_on: names.describe("The step is skipped if all of these were."),
  modifiers: z
    .looseObject({ retry: z.looseObject({ max_attempts: count.nullish() }).nullish(), eval: names })
    .nullish(),
};

const asking = {
  ...common,
  prompt_task: z.string().min(1).describe("A key of the pack's prompts."),
  input: z.union([z.string(), mapping]).nullish(),
  output_schema: text.describe("A JSON Schema's file, from the pack's folder."),
};

const promptStep = z.looseObject({ kind: z.literal("prompt"), ...asking });

const agentStep = z.looseObject({
  kind: z.literal("agent"),
  ...asking,
  tools: names,
  termination: z.looseObject({ max_steps: count.nullish(), tool_called: text }),
});

const toolStep = z.looseObject({
  kind: z.literal("tool"),
  ...common,
  tool: z.string().min(1).describe("A key of the pack's tools."),
  args: mapping.nullish(),
});

const branchStep = z.looseObject({
  kind: z.literal("branch"),
  ...common,
  predicate,
  then: z.string().min(1),
  else: text,
});

const reducer = z.looseObject({ strategy: z.enum(["barrier", "append", "replace"]), into: z.string().min(1) });

export type ModelStep = z.infer<typeof promptStep | typeof agentStep>;
export type ToolStep = z.infer<typeof toolStep>;
export type LeafStep = ModelStep | ToolStep;
export type BranchStep = z.infer<typeof branchStep>;
export type Reducer = z.infer<typeof reducer>;
export type Step = LeafStep | BranchStep | ParallelStep;

export interface ParallelStep extends z.infer<z.ZodObject<typeof common>> {
  kind: "parallel";
  branches: Step[];
  reduce: Reducer;
}

const parallelStep = z.looseObject({
  kind: z.literal("parallel"),
  ...common,
  branches: z.lazy(() => z.array(step).min(2, "must hold two steps or more")),
  reduce: reducer,
});

const step: z.ZodType<Step> = z
  .discriminatedUnion("kind", [promptStep, agentStep, toolStep, branchStep, parallelStep])
  .meta({ id: "step" });

const settings = z.strictObject({
  retry_delay_ms: z
    .number()
    .min(0)
    .optional()
    .describe("The wait before a second attempt. It doubles for each later one."),
  timeout_ms: z.number().positive().optional().describe("For each tool call and each model call."),
  concurrency: count.optional().describe("How many children of a parallel step may be at work at once."),
  parse_json: z.boolean().optional().describe("Parse a reply that is JSON, also with no output_schema."),
  embed_json: z.boolean().optional().describe("Write values that stand inside text as JSON."),
});

export type Settings = z.infer<typeof settings>;

export const compositionShape = z.strictObject({
  version: z.literal(1),
  description: text,
  steps: z.array(step).min(1),
  input_schema: text,
  output_schema: text,
  output: text.describe("The step whose output is the composition's. Default: the last that ran."),
  engine: z.looseObject({ troupe: settings.optional() }).nullish(),
});

export type Composition = z.infer<typeof compositionShape>;

/** These steps and all their children. */
export const withChildren = (steps: readonly Step[]): Step[] =>
  steps.flatMap((each) => [each, ...(each.kind === "parallel" ? withChildren(each.branches) : [])]);
