import type { HttpToolOptions } from "#actors/tools";
import type { JsonSchema } from "#core";
import type { Secrets, SecretRef } from "./secrets.ts";
import type { Template } from "./template/index.ts";

/** A team with every reference resolved and every template parsed: what its executors work from. */

/** A template of a file, which can say where it stands. */
export interface Field {
  template: Template;
  /** Such as `"inputs.prompt" of the step "draft"`. */
  label: string;
  /** `file:line:column` of a character of the template, where the file is at hand. */
  locate(offset: number): string | undefined;
}

export interface HttpToolPlan {
  name: string;
  description?: string;
  url: Field;
  method: HttpToolOptions["method"];
  input?: JsonSchema;
}

export interface AgentPlan {
  kind: "agent";
  /** Its executor's id. */
  id: string;
  name: string;
  model?: string;
  temperature?: number;
  /** The parts of the system message, in order. */
  instructions: (string | SecretRef)[];
  maxTokens: number;
  timeoutMs: number;
  concurrency?: number;
  daily?: DailyBudget;
  mcpServers: { name: string; url: string; token?: SecretRef }[];
  httpTools: HttpToolPlan[];
  /** The ids of the roles that it may hand work to. */
  delegates: string[];
  /** Whether it may give work to itself. */
  splitsWork: boolean;
  /** The names of Secrets, and the data of ConfigMaps. A later one wins. */
  environment: (string | Readonly<Record<string, string>>)[];
}

export interface DailyBudget {
  /** Whose it is: a team's name or an agent's. */
  name: string;
  /** Names its register. */
  key: string;
  tokens: number;
}

/** Whoever can take a task. */
export type MemberPlan = AgentPlan | { kind: "team"; id: string; name: string; team: TeamPlan };

export interface Capability {
  id: string;
  description: string;
  tags: string[];
  agent: AgentPlan;
}

export type Strategy = "least-busy" | "round-robin" | "random";

export interface Lookup {
  kind: "lookup";
  capability: string;
  candidates: AgentPlan[];
  strategy: Strategy;
  fallback?: AgentPlan;
  maxDepth: number;
}

export interface Routing {
  kind: "routing";
  model?: string;
  instructions?: Field;
  capabilities: Capability[];
  fallback?: AgentPlan;
}

export type ContextPolicy =
  | { strategy: "full" | "none" }
  | { strategy: "extract"; path: string }
  | { strategy: "compress"; model?: string; targetTokens?: number; prompt?: string };

export interface ValidationPlan {
  rejectPatterns: { source: string; matches: (text: string) => boolean }[];
  contains?: { source: string; matches: (text: string) => boolean };
  schema?: JsonSchema;
  strict: boolean;
  semantic?: string;
  semanticModel?: string;
  retries: number;
}

export interface ArtifactPlan {
  name: string;
  description?: string;
  contentType?: string;
}

export interface StepPlan {
  name: string;
  /** Its role, where templates may use that for it too. */
  alias?: string;
  member: MemberPlan | Lookup | Routing;
  dependsOn: string[];
  /** Further steps that it waits for, because it reads them. */
  reads?: string[];
  /** The lines of its prompt; or the team's own input, as lines or as JSON. */
  inputs: [key: string, value: Field][] | "lines" | "json";
  condition?: Field;
  loop?: { condition: Field; maxRepeats?: number };
  outputSchema?: { text: string; json: JsonSchema };
  validation?: ValidationPlan;
  outputArtifacts: ArtifactPlan[];
  inputArtifacts: { local: string; step: string; name: string }[];
  policy?: ContextPolicy;
}

export interface Parameter {
  name: string;
  description?: string;
  required: boolean;
  default?: string;
  /** `file:line:column`, where the file is at hand. */
  place: () => string | undefined;
}

export type NoticeType = "TeamSucceeded" | "TeamFailed" | "TeamTimedOut" | "BudgetExceeded";

export interface Channel {
  type: "slack" | "webhook";
  url: string | SecretRef;
  method: string;
  headers: [name: string, value: string | SecretRef][];
  template?: Field;
}

export interface NotifyPlan {
  channels: Channel[];
  /** The types that are sent, each with its own template if it has one. */
  events: Map<string, Field | undefined>;
  windowMs: number;
  maxPerWindow: number;
}

export interface TeamPlan {
  name: string;
  namespace?: string;
  /** An `ArkFlow` has no envelopes. */
  envelopes: boolean;
  parameters: Parameter[];
  baseInput: Readonly<Record<string, string>>;
  steps: StepPlan[];
  /** By id. */
  members: Map<string, MemberPlan>;
  /** A template, or the name of the step whose output it is. */
  output?: Field | string;
  timeoutMs?: number;
  maxTokens?: number;
  daily?: DailyBudget;
  defaultPolicy?: ContextPolicy;
  /** The folder that the file names for artifacts. */
  artifactFolder?: string;
  notify?: NotifyPlan;
  secrets: Secrets;
}
