export {
  edgeFolder,
  type EdgeServices,
  type EdgeSettings,
  type Environment,
  environmentOf,
  variable,
} from "./environment.ts";
export { evaluate } from "./expressions/evaluate.ts";
export { pitfallsOf } from "./expressions/pitfalls.ts";
export * from "../api/values.ts";
export { assembleCall, assembleProgram, programOf } from "./graph/assemble.ts";
export type { RunnerState } from "./graph/runner.ts";
export { declared, type Expression, keyOf, type OutputBinding, type Reference } from "./graph/variables.ts";
export { type AgentNode, agentTool, runAgentNode } from "./nodes/agent.ts";
export * from "./nodes/custom.ts";
export * from "./nodes/devices.ts";
export * from "./nodes/functions.ts";
export * from "./nodes/lookups.ts";
export { type EdgeReference, EdgeScope } from "../api/scope.ts";
export type { ToolOffer } from "./nodes/tools.ts";
export type * from "./program.ts";
export type { Registration, Supervisor } from "./services/backend.ts";
export { readJsonFile, replaceFile } from "./services/files.ts";
export type { LlmClient, LlmReply, LlmRequest } from "./services/llm-client.ts";
export { isSafeId, type MemoryFile, type MemoryMirror } from "./services/memory.ts";
export { report } from "./services/report.ts";
export type { Chunk, Retriever } from "./services/retrieval.ts";
export type { TransportSet } from "./session/brokers.ts";
export type * from "./session/resources.ts";
export { Session } from "./session/session.ts";
export { runIsHalted, type Sessions, sessions } from "./session/sessions.ts";
export type { EdgeSubscription } from "../api/subscriptions.ts";
