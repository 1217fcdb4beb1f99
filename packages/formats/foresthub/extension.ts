import type { OptionRules } from "#core";
import { isMapping } from "#formats/common";
import type { Extension } from "#host";
import type { ForestHubSettings } from "./run/environment.ts";

/** Each document is a file's path, or the data itself. */
export interface ForestHubLoadOptions {
  /** Binds a ForestHub workflow's channels and models to devices and resources. */
  mapping?: string | object;
  /** Its brokers and model servers, in either generation's form. */
  resources?: string | object;
  /** Passwords and keys, by the refs of the resources. */
  secrets?: string | object;
  edge?: ForestHubSettings;
}

export const FORESTHUB_SETTINGS: OptionRules<ForestHubSettings> = {
  nodes: "object",
  backendUrl: "string",
  secret: "string",
  memoryDir: "string",
  documentsDir: "string",
  webSearch: { apiKey: "string", baseUrl: "string" } satisfies OptionRules<NonNullable<ForestHubSettings["webSearch"]>>,
  strictExpressions: "boolean",
  llm: "object",
  retriever: "object",
  memoryMirror: "object",
  transports: "object",
};

/** Only an engine gives `deployment`, to the runs of its function calls. */
export const forestHub: Extension<object, { deployment?: string }, ForestHubLoadOptions> = {
  name: "foresthub",
  looks: 'a ForestHub workflow, with "schemaVersion" and "nodes", or its boot file',
  claims: (document) =>
    ["schemaVersion", "declaredVariables", "channels"].some((key) => key in document) ||
    (typeof document.workflow === "object" && document.workflow !== null) ||
    [document.nodes].flat().some((node) => isMapping(node) && "type" in node),
  load: async () => (await import("./read/format.ts")).format,
  runOptions: { deployment: "string" },
  loadOptions: { mapping: "any", resources: "any", secrets: "any", edge: FORESTHUB_SETTINGS },
  manifestIn: (document) => ("workflow" in document ? ["resources"] : undefined),
};
