export { cron, forEach, interval, machine, trigger, webhook } from "#actors";
export type { CronOptions, ForEachOptions, IntervalOptions, MachineOptions, Tick, WebhookOptions } from "#actors";
export type { ComputeOptions } from "#compute";
export { executor, GraphError, NonRetryableError, TroupeError, workflow } from "#core";
export type {
  Actor,
  AskOptions,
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
  Rate,
  RetryPolicy,
  RunStatus,
  RunSummary,
  Schema,
  SendOptions,
  SharedState,
  StepCall,
  StepInfo,
  StepOptions,
  SwitchCase,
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
export { checkInput } from "#runtime";
export type {
  CallActorOptions,
  CloseOptions,
  DeliverOptions,
  EventOptions,
  ForkOptions,
  HostedWorkflow,
  NodeInfo,
  OpenQuestion,
  Permit,
  PermitOptions,
  PruneOptions,
  PruneReport,
  Question,
  Run,
  RunEvent,
  RunFilter,
  RunResult,
  SendToActorOptions,
  StartOptions,
} from "#runtime";
export type { HttpAddress } from "./http.ts";
export { load, loadAll } from "./load.ts";
export type { LogLevel } from "./logging.ts";
export { hasStore, open, type OpenOptions } from "./open.ts";
export type { TriggerInfo } from "./trigger-list.ts";
export type { Troupe } from "./troupe.ts";
export type { TlsOptions } from "#nats";
