import { quote, suggest } from "#core";
import type { Path } from "#formats/common";
import { GLOBALS, NOTHING } from "../expressions/template.ts";
import { arrange } from "./arrange.ts";
import { type Draft, type FlowNodeDraft, type Report, retryPolicy } from "./draft.ts";
import { type Edge, type FlowNode, type Loop, type Part, type Subflow, within } from "./model.ts";
import { MAX_EDGES } from "./schema.ts";

export interface Structure {
  parts: Part[];
  nodes: Map<FlowNode, FlowNodeDraft>;
  edges: Map<Edge, Draft["edges"][number]>;
}

const RESERVED = [...GLOBALS, "true", "false", "null"];

const unplaced = () => ({ incoming: [], outgoing: [], starts: false });

/** Checks the ids, edges and sub-flows, and puts what is sound of them in order. */
export function structureOf(draft: Draft, report: Report): Structure {
  const declared = new Map<string, Path>();
  const declare = ({ id, path }: { id?: string; path: Path }): boolean => {
    if (id === undefined) return false;
    const earlier = declared.get(id);
    const suggestion = "Give it another.";
    if (RESERVED.includes(id))
      report.error([...path, "id"], `The id ${quote(id)} already means something in expressions.`, { suggestion });
    else if (earlier)
      report.error([...path, "id"], `Duplicate id ${quote(id)}: line ${report.lineOf(earlier)} has it too.`, {
        suggestion,
      });
    else declared.set(id, path);
    return declared.get(id) === path;
  };

  const nodes: Structure["nodes"] = new Map();
  const byId = new Map<string, FlowNode | Subflow>();
  for (const [index, each] of draft.nodes.entries()) {
    // One without a usable id still has its fields checked.
    const id = declare(each) ? (each.id as string) : `(${index})`;
    const node: FlowNode = {
      kind: "node",
      id,
      use: each.use ?? "",
      fields: NOTHING,
      maxVisits: each.maxVisits,
      ...unplaced(),
    };
    nodes.set(node, each);
    byId.set(id, node);
  }
  const find = (id: string, path: Path) => {
    const found = byId.get(id);
    if (!found && !draft.nodes.some((each) => each.id === undefined))
      report.error(path, `There is no node ${quote(id)}.`, { suggestion: suggest(id, declared.keys()) });
    return found;
  };

  const subflowOf = new Map<FlowNode | Subflow, Subflow>();
  for (const each of draft.subflows) {
    if (!declare(each)) continue;
    const subflow: Subflow = {
      kind: "subflow",
      id: each.id as string,
      parts: [],
      retry: retryPolicy(each.retry),
      ...unplaced(),
    };
    const key = each.nodes ? "nodes" : "nodeIds";
    if (!each[key] && !each.faulty)
      report.error(each.path, '"nodes" is missing.', { suggestion: "List its nodes' ids." });
    for (const [index, id] of (each[key] ?? []).entries()) {
      const path = [...each.path, key, index];
      const member = find(id, path);
      if (member?.kind === "node" && !subflowOf.has(member)) subflowOf.set(member, subflow);
      else if (member)
        report.error(path, `${quote(id)} is a sub-flow, or in one already.`, {
          suggestion: "Sub-flows do not nest or overlap.",
        });
    }
    byId.set(subflow.id, subflow);
  }

  const edges: Structure["edges"] = new Map();
  const insideOf = new Map<Edge, Subflow>();
  for (const each of draft.edges) {
    const ends = (key: "from" | "to") =>
      [each[key] ?? []].flat().flatMap((id, index) => find(id, [...each.path, key, index]) ?? []);
    const [sources, targets] = [ends("from"), ends("to")];
    if (edges.size + sources.length * targets.length > MAX_EDGES) {
      report.error(each.path, `A flow may have at most ${MAX_EDGES} edges.`, { suggestion: "Split the flow." });
      break;
    }
    for (const [from, to] of sources.flatMap((source) => targets.map((target) => [source, target] as const))) {
      const edge: Edge = { index: edges.size, from: from.id, to: to.id, on: each.on ?? "pass" };
      edges.set(edge, each);
      const inside = subflowOf.get(from) === subflowOf.get(to) ? subflowOf.get(from) : undefined;
      if (inside) insideOf.set(edge, inside);
      (inside ? from : (subflowOf.get(from) ?? from)).outgoing.push(edge);
      to.incoming.push(edge);
      if (!inside) subflowOf.get(to)?.incoming.push(edge);
    }
  }

  const edgesIn = (subflow?: Subflow) => [...edges.keys()].filter((edge) => insideOf.get(edge) === subflow);
  for (const subflow of new Set(subflowOf.values())) {
    subflow.parts = arrange(
      [...nodes.keys()].filter((node) => subflowOf.get(node) === subflow),
      edgesIn(subflow),
    );
  }
  const parts = arrange([...new Set([...nodes.keys()].map((node) => subflowOf.get(node) ?? node))], edgesIn());

  const pathOf = (edge: Edge) => edges.get(edge)?.path ?? [];
  const isPlainEdge = (edge: Edge) => edge.on !== "fail" && edges.get(edge)?.when === undefined;
  for (const loop of loopsIn(parts)) {
    const stray = strayEntry(loop);
    const inner = edgesOf(loop);
    const isBounded = draft.top.maxVisits ?? within(loop).find((each) => each.kind === "node" && each.maxVisits);
    if (stray) {
      const suggestion = "Take the nodes in between into the sub-flow.";
      report.error(pathOf(stray), "This edge comes back into a sub-flow that has ended.", { suggestion });
    } else if (!isBounded && inner.every(isPlainEdge)) {
      const suggestion = "Give an edge a when, or the flow a maxVisits.";
      report.warn(pathOf(loop.back[0] as Edge), "Only a failure or the limit on visits ends this loop.", {
        suggestion,
      });
    }
  }
  return { parts, nodes, edges };
}

export const loopsIn = (parts: readonly Part[]): Loop[] =>
  parts.flatMap((part) =>
    part.kind === "node" ? [] : [...(part.kind === "loop" ? [part] : []), ...loopsIn(part.parts)],
  );

function edgesOf({ parts }: Loop): Edge[] {
  const outgoing = new Set(parts.flatMap((part) => part.outgoing));
  return parts.flatMap((part) => part.incoming).filter((edge) => outgoing.has(edge));
}

/** A path that leaves a sub-flow and comes back to a later node only looks like a loop, since the sub-flow is one unit. */
function strayEntry(loop: Loop): Edge | undefined {
  const inner = edgesOf(loop);
  return loop.parts.flatMap((part) => {
    const members = new Map(within(part).map((each) => [each.id, each]));
    const exits = part.outgoing.filter((edge) => inner.includes(edge)).map(({ from }) => from);
    return part.incoming.filter((edge) => {
      if (!inner.includes(edge) || edge.to === part.id || exits.includes(part.id)) return false;
      const reached = new Set([edge.to]);
      for (const id of reached) for (const { to } of members.get(id)?.outgoing ?? []) reached.add(to);
      return !exits.some((id) => reached.has(id));
    });
  })[0];
}
