import type { RunStatus } from "#core";

interface Visit {
  node_id: string;
  /** Counts the node's runs from 0. */
  iteration: number;
}

interface Fields {
  started: object;
  paused: object;
  resumed: object;
  done: { status: RunStatus };
  node_started: Visit;
  node_succeeded: Visit & { output: unknown };
  node_failed: Visit & { error: string; code: string };
  node_skipped: Visit & { reason: string };
  node_log: { node_id: string; stream: "stdout" | "stderr"; line: string };
  tool_call: { node_id: string; name: string; summary: string };
  iteration_capped: { node_id: string; visits: number };
  awaiting_confirmation: { node_id: string; action: string; question_id: string };
  ai_invocation: {
    node_id: string;
    provider: string;
    model: string;
    input: unknown;
    contract_version: string | number | null;
  };
  ai_routing_decision: {
    node_id: string;
    decision: "auto_approve" | "human_review" | "suppress";
    confidence: number | null;
    threshold: string;
    contract_version: string | number | null;
  };
  ai_review_required: {
    node_id: string;
    primary_output: unknown;
    confidence: number;
    reasoning: string | null;
    question_id: string;
  };
  ai_review_resolved: { node_id: string; approved: boolean };
}

export type FlowEventKind = keyof Fields;

/** `at` is an ISO 8601 time in UTC. */
export type FlowEvent<Kind extends FlowEventKind = FlowEventKind> = {
  [Each in Kind]: { kind: Each; execution_id: string; at: string } & Fields[Each];
}[Kind];

/** The kinds that a flow's executors store as `custom` events. Two of them announce a question. */
export const QUESTION_KINDS: readonly string[] = [
  "awaiting_confirmation",
  "ai_review_required",
] satisfies FlowEventKind[];

export const NODE_KINDS: readonly string[] = [
  "node_started",
  "node_succeeded",
  "node_failed",
  "node_skipped",
  "node_log",
  "tool_call",
  "iteration_capped",
  "ai_invocation",
  "ai_routing_decision",
  "ai_review_resolved",
] satisfies FlowEventKind[];
