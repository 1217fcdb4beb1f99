export { EdgeScope } from "./run/index.ts";
export type {
  EdgeAction,
  EdgeEvent,
  EdgeNode,
  EdgeNodeContext,
  EdgeNodeType,
  EdgeReference,
  EdgeServices,
  EdgeSettings,
  EdgeSubscription,
  EdgeToolProvider,
  EdgeTrigger,
  LlmClient,
  LlmReply,
  LlmRequest,
  MemoryMirror,
  Registration,
  Retriever,
  Supervisor,
  TransportSet,
  Value as EdgeValue,
} from "./run/index.ts";
export { MissingFieldError } from "./read/index.ts";
export { callEdgeFunction } from "./engine/call.ts";
export { createEdgeEngine, type EdgeEngineOptions } from "./engine/create.ts";
export { type Deployment, type EdgeBuilder, isEdgeFile } from "./engine/deployment.ts";
export type { EdgeEngine, EdgeStatus } from "./engine/engine.ts";
export type { SupervisorTimings } from "./engine/supervision.ts";
