export { cron, forEach, interval, machine, trigger, webhook } from "#actors";
export type { CronOptions, ForEachOptions, IntervalOptions, MachineOptions, Tick, WebhookOptions } from "#actors";
export type { ComputeOptions } from "#compute";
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
  Attributes,
  Budget,
  CallEachOptions,
  Context,
  EdgeShape,
  ErrorCode,
  ErrorInfo,
  EventType,
  Executor,
  ExecutorOptions,
  Failure,
  FireOptions,
  GraphShape,
  HandlerCall,
  Home,
  HttpRoute,
  Interceptor,
  JoinShape,
  JsonSchema,
  Logger,
  Migration,
  NodeShape,
  Overflow,
  Params,
  Place,
  Provision,
  Rate,
  Reports,
  Requester,
  RetryPolicy,
  RunWatcher,
  RunStatus,
  RunSummary,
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
  SwitchCase,
  TaskIdentity,
  Trigger,
  TriggerContext,
  TriggerDefinition,
  TriggerOptions,
  Usage,
  Version,
  Waiting,
  WaitOptions,
  Workflow,
  WorkflowBuilder,
  WorkflowOptions,
} from "#core";
export type {
  CallActorOptions,
  CloseOptions,
  DeliverOptions,
  Divergence,
  EventOptions,
  ForkOptions,
  HostedWorkflow,
  Inspection,
  NodeInfo,
  OpenQuestion,
  OutboxOptions,
  OutboxStatus,
  Permit,
  PermitOptions,
  PruneOptions,
  PruneReport,
  Question,
  ReplayReport,
  Run,
  RunEvent,
  RunFilter,
  RunResult,
  SendToActorOptions,
  StartOptions,
} from "#runtime";
export { checkInput } from "../host/check-input.ts";
export type { HttpAddress } from "../host/http.ts";
export { checkFiles, type FileCheck, load, loadAll, type LoadOptions } from "../host/load.ts";
export type { LogLevel } from "../host/logging.ts";
export { hasStore, open } from "../host/open.ts";
export type { OpenOptions } from "../host/open-options.ts";
export type { TracingOptions } from "../host/telemetry/tracing.ts";
export type { TriggerInfo } from "../host/triggers/list.ts";
export type { Troupe } from "../host/troupe.ts";
export type { TlsOptions } from "#nats";
export type { RunOptions, Settings } from "../host/settings.ts";
export * from "../host/adapters/index.ts";
export * from "../host/agents/index.ts";
export * from "#formats/compositions";
export * from "../host/doctor/index.ts";
export * from "#formats/foresthub";
export * from "../experiments/index.ts";
export * from "../host/files/index.ts";
export * from "#formats/flows";
export * from "../host/hardware/index.ts";
export * from "../host/models/index.ts";
export * from "#formats/teams";
