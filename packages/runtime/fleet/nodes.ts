import type { NodeTraits } from "#core";
import type { HostedWorkflow, NodeInfo, StrandedRuns } from "../cluster/peers.ts";

/** A node as its own domain remembers it. */
export interface KnownNode extends NodeTraits {
  online: boolean;
  /** Milliseconds since 1970. */
  lastSeenAt: number;
  workflows: HostedWorkflow[];
  /** Runs of its store that no live node has the code for. */
  stranded?: StrandedRuns[];
}

export interface FleetNode extends KnownNode {
  /** `_` in a store that has no domain. */
  domain: string;
  outbox: {
    /** What its domain has yet to hand to others, as of `lastSeenAt`. */
    messages: number;
    bytes: number;
    /** How many messages wait at the hub for its domain. */
    incoming: number;
  };
}

export function knownNodeOf({ name, labels, devices, workflows, stranded, seenAt }: NodeInfo): KnownNode {
  return { name, online: true, lastSeenAt: seenAt, labels, devices, workflows, ...(stranded?.length && { stranded }) };
}

/** Processes that share a name count as one node, which has all that any of them has. */
export function mergeNamesakes(nodes: readonly KnownNode[]): KnownNode[] {
  const byName = new Map<string, KnownNode>();
  for (const node of nodes) {
    const other = byName.get(node.name);
    const workflows = new Map([...(other?.workflows ?? []), ...node.workflows].map((each) => [each.signature, each]));
    byName.set(node.name, {
      ...other,
      ...node,
      lastSeenAt: Math.max(node.lastSeenAt, other?.lastSeenAt ?? 0),
      labels: { ...other?.labels, ...node.labels },
      devices: [...new Set([...(other?.devices ?? []), ...node.devices])],
      workflows: [...workflows.values()],
    });
  }
  return [...byName.values()];
}
