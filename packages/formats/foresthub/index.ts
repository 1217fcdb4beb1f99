import type { Host } from "#host";
import type * as Call from "./engine/call.ts";
import type * as Create from "./engine/create.ts";

// The public names say "edge", as in edge device. Inside the code, that word is kept for the links of a graph.
export { MissingFieldError } from "./api/missing-field.ts";
export { type VariableReference as EdgeReference, Scope as EdgeScope } from "./api/scope.ts";
export type { Value as EdgeValue } from "./api/values.ts";
export type { EngineOptions as EdgeEngineOptions } from "./engine/create.ts";
export type { Deployment } from "./engine/deployment.ts";
export type { Engine as EdgeEngine } from "./engine/engine.ts";
export type {
  CustomAction as EdgeAction,
  CustomNode as EdgeNode,
  CustomNodeType as EdgeNodeType,
  ForestHubSettings as EdgeSettings,
  VariableSubscription as EdgeSubscription,
  CustomToolProvider as EdgeToolProvider,
  CustomTrigger as EdgeTrigger,
  Retriever,
} from "./run/index.ts";

export const createEdgeEngine: typeof Create.createEngine = async (...args) =>
  (await import("./engine/create.ts")).createEngine(...args);

export const callEdgeFunction: typeof Call.callFunctionOf = async (...args) =>
  (await import("./engine/call.ts")).callFunctionOf(...args);

export const isEdgeFile = async (host: Host, file: string): Promise<boolean> =>
  (await import("./engine/deployment.ts")).isForestHubFile(host, file);
