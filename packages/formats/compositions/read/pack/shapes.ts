import { z } from "zod";
import { compositionShape, mapping, names } from "../shapes.ts";

const text = z.string().nullish();
const number = z.number().nullish();
/** YAML reads `1.0` as a number. */
const version = z.union([z.string(), z.number()]);

const parameters = z.looseObject({
  temperature: number,
  max_tokens: z.int().min(1).nullish(),
  top_p: number,
  top_k: number,
  frequency_penalty: number,
  presence_penalty: number,
});

const variable = z.looseObject({
  name: z.string().min(1),
  type: z.enum(["string", "number", "boolean", "object", "array"]).optional(),
  required: z.boolean().optional(),
  default: z.unknown().optional(),
  description: text,
});

const promptFields = {
  system_template: z
    .string()
    .describe("{{name}} is a variable, {{input}} the step's input, and {{fragments.name}} a fragment."),
  description: text,
  variables: z.array(variable).nullish(),
  parameters: parameters.nullish(),
  tool_policy: z.looseObject({ max_rounds: z.int().min(0).nullish(), blocklist: names }).nullish(),
  // Checked only for the prompts that a composition uses.
  validators: z.unknown().optional().describe("A list of { type, params, enabled, fail_on_violation, message }."),
};

const prompt = z.looseObject({ id: z.string(), name: z.string(), version, ...promptFields, tools: names });

const tool = z.looseObject({ name: z.string().min(1), description: z.string(), parameters: mapping.nullish() });

const state = z.looseObject({
  orchestration: z.enum(["internal", "external", "hybrid", "composition"]).optional(),
  composition: text,
  prompt_task: text,
  terminal: z.boolean().optional(),
});

const shared = {
  compositions: z.record(z.string(), compositionShape).nullish(),
  workflow: z
    .looseObject({ version: z.literal([1, 2]), entry: z.string(), states: z.record(z.string(), state) })
    .nullish(),
};

export const packShape = z.looseObject({
  id: z.string().min(1),
  name: z.string().min(1),
  version: z.string().regex(/^v?\d+\.\d+\.\d+(?:-[\w.-]+)?(?:\+[\w.-]+)?$/, "must be a version such as 1.0.0"),
  description: text,
  template_engine: z.looseObject({ version, syntax: z.string() }),
  prompts: z.record(z.string(), prompt).refine((all) => Object.keys(all).length > 0, "must hold one prompt or more"),
  fragments: z.record(z.string(), z.string()).nullish(),
  tools: z.record(z.string(), tool).nullish(),
  evals: z.array(z.looseObject({ id: z.string(), type: z.string(), trigger: z.string() })).nullish(),
  ...shared,
});

const mcpServer = z.looseObject({
  name: z.string().min(1),
  command: z.string().optional(),
  args: z.array(z.string()).optional(),
  env: z.record(z.string(), z.string()).optional(),
  url: z.string().optional(),
});

export const arenaShape = z.looseObject({
  kind: z.literal("Arena"),
  spec: z.looseObject({
    prompt_configs: z.array(z.looseObject({ id: text, file: z.string().min(1) })).nullish(),
    tools: z.array(z.looseObject({ file: z.string().min(1) })).nullish(),
    mcp_servers: z.array(mcpServer).nullish(),
    defaults: parameters.nullish(),
    ...shared,
  }),
});

export const promptConfigShape = z.looseObject({
  kind: z.literal("PromptConfig"),
  spec: z.looseObject({ task_type: z.string().min(1), ...promptFields, allowed_tools: names }),
});

export const toolConfigShape = z.looseObject({
  kind: z.literal("Tool"),
  metadata: z.looseObject({ name: text }).optional(),
  spec: z.looseObject({ name: text, description: text, input_schema: mapping.nullish() }),
});

export type Prompt = Pick<z.infer<typeof prompt>, keyof typeof promptFields | "tools">;
export type ToolDeclaration = z.infer<typeof tool>;
