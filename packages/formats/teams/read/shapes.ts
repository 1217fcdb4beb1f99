import { z } from "zod";
import { ignored, jsonSchema, keyReference, limit, list, maybe, name, reference, text, texts } from "./fields.ts";

/** The `spec` of teams, agents, registries and settings, under both their `Ark` and their `Swarm` spellings. */

const promptSource = z.object({
  configMapKeyRef: maybe(keyReference),
  secretKeyRef: maybe(keyReference),
  fileRef: maybe(z.object({ path: name })),
});

const mcpServer = z.object({
  name,
  url: name,
  guidance: maybe(text),
  instructions: maybe(text),
  auth: maybe(z.object({ type: maybe(text), tokenSecretRef: maybe(keyReference) })),
});

const httpTool = z.object({
  name,
  description: maybe(text),
  url: name.describe("May be a template over .input."),
  method: maybe(z.enum(["GET", "POST", "PUT", "PATCH", "DELETE", "get", "post", "put", "patch", "delete"])),
  inputSchema: maybe(jsonSchema),
});

const agentFields = {
  model: maybe(text),
  systemPrompt: maybe(text),
  systemPromptRef: maybe(promptSource),
  prompt: maybe(z.union([z.string(), z.object({ inline: maybe(text), from: maybe(promptSource) })])),
  limits: maybe(
    z.object({
      maxTokensPerCall: limit.describe("Output tokens of each model call. Default: 8000."),
      tokensPerCall: limit,
      timeoutSeconds: limit.describe("For one attempt, with its tool calls. Default: 120."),
      maxConcurrentTasks: limit,
      concurrentTasks: limit,
      maxDailyTokens: limit,
      dailyTokens: limit,
    }),
  ),
  mcpServers: list(mcpServer),
  tools: maybe(z.union([z.array(httpTool), z.object({ mcp: list(mcpServer), webhooks: list(httpTool) })])),
  settingsRefs: list(reference),
  settings: list(reference),
  envFrom: list(z.object({ secretRef: maybe(reference), configMapRef: maybe(reference) })),
  replicas: limit,
  resources: ignored,
  autoscaling: ignored,
  networkPolicy: ignored,
};

const capability = z.object({ id: maybe(name), name: maybe(name), description: maybe(text), tags: list(text) });

export const agentSpec = z.object({ ...agentFields, capabilities: list(capability) });

const agentNames = { arkAgent: maybe(reference), swarmAgent: maybe(reference) };

const role = z.object({
  name,
  ...agentNames,
  arkTeam: maybe(reference),
  swarmTeam: maybe(reference),
  canDelegate: list(name),
  ...agentFields,
});

const contextPolicy = z.object({
  strategy: maybe(z.enum(["full", "none", "extract", "compress"])),
  extract: maybe(z.object({ path: maybe(text) })),
  compress: maybe(z.object({ model: maybe(text), targetTokens: limit, prompt: maybe(text) })),
});

const validation = z.object({
  rejectPatterns: list(text).describe("RE2 expressions, none of which may match."),
  contains: maybe(text).describe("An RE2 expression that must match."),
  schema: maybe(jsonSchema),
  semantic: maybe(text).describe("Criteria for a model that judges the output."),
  semanticModel: maybe(text),
  strict: maybe(z.boolean()).describe("Checks all of schema, and not only its top level."),
  onFailure: maybe(z.enum(["fail", "retry"])),
  maxRetries: maybe(z.int().min(0).max(10)).describe("Attempts after the first. Default: 2."),
});

const step = z.object({
  role: maybe(name),
  name: maybe(name).describe("Default: the role's."),
  ...agentNames,
  dependsOn: list(name),
  inputs: texts.describe("Templates. Each becomes a line of the prompt, after its key."),
  if: maybe(text),
  loop: maybe(z.object({ condition: text, maxIterations: maybe(z.int().min(0).max(100)) })),
  outputSchema: maybe(jsonSchema),
  validate: maybe(validation),
  registryLookup: maybe(
    z.object({
      capability: name,
      tags: list(text),
      strategy: maybe(z.enum(["least-busy", "round-robin", "random"])),
      registryRef: maybe(reference),
      fallback: maybe(reference),
    }),
  ),
  outputArtifacts: list(z.object({ name, description: maybe(text), contentType: maybe(text) })),
  inputArtifacts: texts.describe('Local names for artifacts of earlier steps, each "STEP.ARTIFACT".'),
  contextPolicy: maybe(contextPolicy),
});

const parameter = z.object({
  name,
  type: maybe(text).describe("For readers only: every value is text."),
  description: maybe(text),
  required: maybe(z.boolean()),
  default: z.unknown().optional(),
});

export const teamSpec = z.object({
  roles: list(role),
  pipeline: list(step),
  steps: list(step).describe("What an ArkFlow has in place of a pipeline."),
  entry: maybe(name).describe("The role that gets the input of a dynamic team."),
  routing: maybe(
    z.object({
      model: maybe(text),
      registryRef: maybe(reference),
      fallback: maybe(reference),
      systemPrompt: maybe(text),
      maxHops: maybe(z.int().min(0).max(1)),
    }),
  ),
  inputs: list(parameter),
  input: texts,
  output: maybe(text),
  timeoutSeconds: limit,
  maxTokens: limit,
  limits: maybe(z.object({ maxDailyTokens: limit, dailyTokens: limit })),
  notifyRef: maybe(reference),
  registryRef: maybe(reference),
  artifactStore: maybe(
    z.object({
      type: z.enum(["local", "s3", "gcs"]),
      local: maybe(z.object({ path: maybe(name) })),
      s3: ignored,
      gcs: ignored,
    }),
  ),
  defaultContextPolicy: maybe(contextPolicy),
  successfulRunsHistoryLimit: ignored,
  failedRunsHistoryLimit: ignored,
  runRetainFor: ignored,
  budgetRef: ignored,
  autoscaling: ignored,
});

export const registrySpec = z.object({
  scope: maybe(z.enum(["namespace-scoped", "cluster-wide"])),
  policy: maybe(z.object({ maxDepth: limit, allowCrossTeam: maybe(z.boolean()) })),
});

export const settingsSpec = z.object({
  fragments: list(z.object({ name, text, position: maybe(z.enum(["prepend", "append"])) })),
  promptFragments: maybe(z.object({ persona: maybe(text), outputRules: maybe(text) })),
  temperature: maybe(text.refine((value) => Number(value) >= 0, "must be a number, at least 0")),
  outputFormat: ignored,
});

export type AgentFields = Omit<z.output<typeof agentSpec>, "capabilities">;
export type ContextPolicySpec = z.output<typeof contextPolicy>;
export type HttpToolSpec = z.output<typeof httpTool>;
export type RoleSpec = z.output<typeof role>;
export type StepSpec = z.output<typeof step>;
