import type { Workflow } from "#core";
import type { Reference } from "../api/references.ts";
import type { DataType, Value } from "../api/values.ts";
import type { Environment } from "./environment.ts";
import type { Frame } from "./graph/frame.ts";
import type { Timer } from "./graph/timers.ts";
import type { Expression, QueuedEvent, Threshold } from "./graph/variables.ts";
import type { Resources } from "./session/resources.ts";
import type { Session } from "./session/session.ts";

/** A ForestHub workflow that has been checked and bound to its resources. */
export interface Program {
  name: string;
  main: Graph;
  functions: Map<string, ForestHubFunction>;
  /** Whether it ends after its first pass, since nothing could start another. */
  finite: boolean;
  timers: Timer[];
  thresholds: Threshold[];
  /** What is opened with the workflow and closed with it. */
  parts: Part[];
  resources: Resources;
  environment: Environment;
}

export interface Variable {
  uid: string;
  name: string;
  dataType: DataType;
}

export interface Graph {
  /** Those that control can reach, and the triggers. */
  nodes: Map<string, ForestHubNode>;
  /** The node that marks where it begins. */
  entry: string | undefined;
  variables: (Variable & { initial: Value })[];
  /** The outputs of its nodes, which hold their zero values until they are written. */
  slots: (Reference & { dataType: DataType })[];
}

export interface ForestHubFunction {
  id: string;
  name: string;
  arguments: Variable[];
  returns: (Variable & { value: Expression | undefined })[];
  body: Graph;
  /** Set once all are built, since they may call each other. */
  workflow?: Workflow<FunctionCall, Record<string, Value>>;
}

export interface FunctionCall {
  /** By uid. */
  values: Record<string, Value>;
  depth: number;
}

/** An edge, as its source sees it. */
export interface OutgoingEdge {
  port: string;
  to: string;
  type: string;
  prompt?: Expression;
  description?: string;
}

/** The edge to follow; a delay to start; or nothing, which ends the pass. */
export type Exit = OutgoingEdge | { arm: string } | undefined;

export interface ForestHubNode {
  id: string;
  edges: OutgoingEdge[];
  trigger: boolean;
  /** It has no outside effect. */
  pure: boolean;
  /** `event` is what a trigger has fired. */
  run(frame: Frame, event: QueuedEvent | undefined): Exit | Promise<Exit>;
}

export interface Part {
  /** Before any pass runs. It may fail the start. */
  setup?(session: Session): unknown;
  /** Feeds the inbox until the session closes. */
  listen?(session: Session): unknown;
  close?(): unknown;
}
