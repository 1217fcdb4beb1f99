import type { Adapter } from "#actors/adapters";
import type { ReviewOptions } from "#actors/agents";
import type { Place, RetryPolicy, Trigger, Version } from "#core";
import type { Template } from "../expressions/template.ts";

/** A flow that has passed its checks, as the graph is built from it. */

export interface Edge {
  /** Its place among the flow's edges, by which messages name it. */
  index: number;
  from: string;
  to: string;
  on: "pass" | "fail" | "always";
  when?: Template;
}

interface Placed {
  id: string;
  /** The edges that can make it run. */
  incoming: Edge[];
  /** The edges that its outcome decides. Those that leave a sub-flow are the sub-flow's. */
  outgoing: Edge[];
  /** It runs when the flow or sub-flow around it begins. */
  starts: boolean;
}

export interface FlowNode extends Placed {
  kind: "node";
  use: string;
  fields: Template;
  review?: ReviewOptions;
  retry?: RetryPolicy;
  timeoutMs?: number;
  place?: Place;
  maxVisits?: number;
}

export interface Subflow extends Placed {
  kind: "subflow";
  parts: Part[];
  retry?: RetryPolicy;
}

/** Nodes that can reach each other. Without its `back` edges it has no cycle. */
export interface Loop {
  kind: "loop";
  id: string;
  parts: (FlowNode | Subflow)[];
  back: Edge[];
}

export type Part = FlowNode | Subflow | Loop;

export interface Flow {
  name: string;
  version?: Version;
  /** In the order that they run in, one at a time. */
  parts: Part[];
  edges: Edge[];
  output?: Template;
  maxParallel: number;
  typeLimits: ReadonlyMap<string, number>;
  maxVisits?: number;
  /** Absolute. */
  workspace?: string;
  memory?: string;
  triggers: Trigger<unknown>[];
  adapters: readonly Adapter[];
}

/** The nodes and sub-flows in a part, in order. A sub-flow follows its nodes, since it ends after them. */
export function within(part: Part): (FlowNode | Subflow)[] {
  if (part.kind === "node") return [part];
  return [...part.parts.flatMap(within), ...(part.kind === "subflow" ? [part] : [])];
}

export const nodesIn = (part: Part): FlowNode[] => within(part).filter((each) => each.kind === "node");

/** The part that holds each node and sub-flow. */
export const ownersIn = <T extends Part>(parts: readonly T[]): Map<string, T> =>
  new Map(parts.flatMap((part) => within(part).map(({ id }) => [id, part] as const)));

/** The names under which `nodeTypeLimits` can count a node. */
export function typesOf(use: string): string[] {
  const [adapter = ""] = use.split(".");
  return [use, adapter, ...(adapter === "ai" || adapter === "utility" ? [] : ["action"])];
}
