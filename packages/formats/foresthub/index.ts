import type { Host } from "#host";
import type * as Call from "./engine/call.ts";
import type * as Create from "./engine/create.ts";

export { MissingFieldError } from "./api/missing-field.ts";
export { type EdgeReference, EdgeScope } from "./api/scope.ts";
export type { Value as EdgeValue } from "./api/values.ts";
export type { EdgeEngineOptions } from "./engine/create.ts";
export type { Deployment } from "./engine/deployment.ts";
export type { EdgeEngine } from "./engine/engine.ts";
export type {
  EdgeAction,
  EdgeNode,
  EdgeNodeType,
  EdgeSettings,
  EdgeSubscription,
  EdgeToolProvider,
  EdgeTrigger,
  Retriever,
} from "./run/index.ts";

export const createEdgeEngine: typeof Create.createEdgeEngine = async (...args) =>
  (await import("./engine/create.ts")).createEdgeEngine(...args);

export const callEdgeFunction: typeof Call.callEdgeFunction = async (...args) =>
  (await import("./engine/call.ts")).callEdgeFunction(...args);

export const isEdgeFile = async (host: Host, file: string): Promise<boolean> =>
  (await import("./engine/deployment.ts")).isEdgeFile(host, file);
