export { cron, forEach, fromActor, interval, machine, trigger, webhook } from "#actors";
export type { CronOptions, ForEachOptions, IntervalOptions, MachineOptions, Tick, WebhookOptions } from "#actors";
export {
  executor,
  GraphError,
  NonRetryableError,
  provide,
  runWatcher,
  service,
  storage,
  TroupeError,
  workflow,
} from "#core";
export type {
  Actor,
  AskOptions,
  CallEachOptions,
  CallOptions,
  Context,
  ErrorCode,
  ErrorInfo,
  EventType,
  Executor,
  ExecutorOptions,
  Failure,
  FireOptions,
  GraphShape,
  HandlerCall,
  HttpRoute,
  Interceptor,
  ItemCounts,
  ItemResults,
  JsonSchema,
  OnError,
  Params,
  Provision,
  Requester,
  RunWatcher,
  RunStatus,
  RunSummary,
  Tags,
  RunUsage,
  Schema,
  SendOptions,
  Service,
  Services,
  SharedState,
  StepCall,
  StepInfo,
  StepOptions,
  Storage,
  Trigger,
  TriggerContext,
  TriggerDefinition,
  Usage,
  Version,
  Waiting,
  WaitOptions,
  Workflow,
  WorkflowBuilder,
  WorkflowOptions,
} from "#core";
export type {
  BackupReport,
  CallActorOptions,
  CloseOptions,
  DeliverOptions,
  EventOptions,
  ForkOptions,
  Inspection,
  FleetNode,
  NodeInfo,
  OpenQuestion,
  OutboxStatus,
  Permit,
  PermitOptions,
  EraseOptions,
  EraseReport,
  PruneOptions,
  PruneReport,
  Question,
  ReplayReport,
  Run,
  RunEvent,
  RunResult,
  SendToActorOptions,
  StartOptions,
  StatusOptions,
} from "#runtime";
export type { Action, Adapter, AdapterContext, AdapterDefinition, Adapters } from "#actors/adapters";
export type { StagedEdit, Verdicts } from "#actors/adapters";
export { adapter, adapterTools } from "#actors/adapters";
export { agent, modelJudge } from "#actors/agents";
export type { Agent, AgentOptions, FromParams, ModelJudgeOptions } from "#actors/agents";
export type { Approval, ConversationEvent, ConversationMessage } from "#actors/agents";
export type {
  AgentConversation,
  ConversationForkOptions,
  ConversationStatus,
  ConversationSummary,
  FailedTurn,
} from "#host";
export { httpTool, mcp, tool, webFetch, webSearch } from "#actors/tools";
export type {
  ApprovalAnswer,
  HttpToolOptions,
  McpOptions,
  Tool,
  ToolContext,
  ToolModule,
  ToolOptions,
  Toolset,
  WebFetchOptions,
  WebSearchOptions,
} from "#actors/tools";
export {
  adc,
  camera,
  dac,
  device,
  gpioEdges,
  gpioIn,
  gpioOut,
  pwm,
  serialLines,
  serialRead,
  serialRequest,
  serialWrite,
} from "#actors/hardware";
export type {
  DeviceDriver,
  DeviceKind,
  DeviceManifest,
  DeviceOptions,
  DeviceTriggerOptions,
  GpioEdgesOptions,
  LineChange,
  LineValue,
  OutputCommand,
  OutputOptions,
  PinChange as PinEdge,
  SerialReadOptions,
  SerialRequestOptions,
  SerialWriteOptions,
} from "#actors/hardware";
export { mqttMessages, mqttPublish } from "#actors/mqtt";
export type { MqttMessage, MqttMessagesOptions, MqttPublishOptions, MqttReceipt } from "#actors/mqtt";
export { concurrent, groupChat, handoff, magentic, sequential } from "#actors/patterns";
export type {
  ConcurrentOptions,
  Conversation,
  GroupChatOptions,
  HandoffOptions,
  MagenticOptions,
  PatternOptions,
} from "#actors/patterns";
export { callModel, embed, systemCredentials } from "#models";
export type {
  Answer,
  ChatMessage,
  ContentPart,
  CredentialResolver,
  EmbeddingReply,
  EmbeddingRequest,
  LanguageModel,
  ModelReply,
  ModelRequest,
  Prompt,
  Provider,
  ProviderCall,
  TokenEvent,
  ToolCall,
} from "#models";
export { casesFromRuns, listSweeps, readSweep } from "#experiments";
export type { Case, CasesFromRunsOptions, RunDiff, SweepOptions, SweepPlan, SweepReport } from "#experiments";
export { FileError, type Problem } from "#formats/common";
export { hasStore, loadAdapters, loadTools, settleEdits, shrinkStore, stagedEdits } from "#host";
export type { Diagnosis, FileCheck, HttpAddress, NodeDevices, TriggerInfo, WatchDevicesOptions } from "#host";
export * from "./formats.ts";
export * from "./functions.ts";
export type { DoctorOptions, LoadOptions, OpenOptions, RunOptions, Troupe } from "./options.ts";
