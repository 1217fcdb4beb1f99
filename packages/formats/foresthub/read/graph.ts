import type { z } from "zod";
import { messageOf, nameProblem, quote, suggest } from "#core";
import { coerce, declared, type Graph, type OutgoingEdge, zeroOf } from "../run/index.ts";
import { byId, type Location } from "./location.ts";
import { buildNode } from "./nodes/index.ts";
import { type Behaviour, type Build, ForestHubNodeBuilder, type Notes, type Wiring } from "./nodes/node-type.ts";
import * as shapes from "./shapes/workflow.ts";

type Edge = z.infer<typeof shapes.edge> & { location: Location };

interface Built {
  type: string;
  node: ForestHubNodeBuilder;
  made: (Wiring & Behaviour) | undefined;
}

function variablesOf(list: Location): Graph["variables"] {
  return [...byId(list, "variable", shapes.variable, ["uid"]).values()].flatMap(({ location, value }) => {
    if (!value) return [];
    const { uid, dataType, initialValue } = value;
    const variable = { uid, dataType, name: value.name || uid };
    try {
      return { ...variable, initial: coerce(initialValue, dataType) };
    } catch (error) {
      location
        .at("initialValue")
        .error(`The variable ${quote(variable.name)} cannot start with this. ${messageOf(error)}`);
      return { ...variable, initial: zeroOf(dataType) };
    }
  });
}

function edgesOf(list: Location, nodes: ReadonlyMap<string, unknown>): Edge[] {
  return list.items().flatMap((location) => {
    const edge = location.parse(shapes.edge);
    const unknown = edge ? (["from", "to"] as const).filter((end) => !nodes.has(edge[end].nodeId)) : [];
    for (const end of unknown) {
      const id = edge?.[end].nodeId ?? "";
      location.at(end, "nodeId").error(`An edge names the unknown node ${quote(id)}.`, suggest(id, nodes.keys()));
    }
    return edge && unknown.length === 0 ? [{ ...edge, location }] : [];
  });
}

/** The edges that can be followed out of a node. */
function exitsOf({ node, made }: Built, isEntry: boolean): OutgoingEdge[] {
  const { role, ports = ["ctrl"], branching } = made ?? { role: "action", ports: "any", branching: true };
  const name = quote(node.id);
  const seen = new Set<string>();
  return Array.from(node.edges).flatMap(([edge, location]) => {
    const port = role === "action" ? edge.port : "";
    const again = seen.has(port);
    seen.add(port);
    if (role === "tool") return location.error(`Node ${name} is only a tool, so no edge can leave it.`) ?? [];
    if (role === "entry" && !isEntry)
      return location.error(`${name} is not the last entry marker, so no edge can leave it.`) ?? [];
    if (role === "entry") {
      return edge === node.target ? edge : (location.warn(`Only the last edge from ${name} is followed.`) ?? []);
    }
    if (again && !branching)
      location.error(`A second edge leaves ${name}${port && ` by its port ${quote(port)}`}.`, "Flows do not fan out.");
    if (role !== "action" || ports === "any" || ports.includes(port)) return edge;
    return (
      location
        .at("from", "port")
        .warn(`Node ${name} has no port ${quote(port)}, so this edge is never followed.`, suggest(port, ports)) ?? []
    );
  });
}

function checkArrival({ type, from, to, location }: Edge, nodes: ReadonlyMap<string, Built>): void {
  const [source, target] = [nodes.get(from.nodeId), nodes.get(to.nodeId)];
  const name = quote(to.nodeId);
  if (type === "tool") {
    if (source?.made && source.type !== "Agent")
      location.at("from").error(`A tool edge must start at an Agent, not at a ${source.type}.`);
    if (target?.made && !target.made.callable)
      location.at("to").error(`Node ${name} is a ${target.type}, which cannot be a tool.`);
  } else if (target?.node.wired.asTool || target?.made?.role === "tool") {
    location.at("to").error(`Node ${name} is a tool, so control cannot reach it.`);
  } else if (target?.made?.role === "trigger" || target?.made?.role === "entry") {
    location.at("to").error(`Node ${name} is a trigger, so no edge can lead into it.`);
  }
}

/** Builds the main graph or a function's body. Its expressions are left in `notes`, to be looked over. */
export function buildGraph(root: Location, build: Build, isFunction: boolean): { graph: Graph; notes: Notes } {
  const variables = variablesOf(root.at("declaredVariables"));
  const listed = byId(root.at("nodes"), "node", shapes.nodeFrame);
  const edges = edgesOf(root.at("edges"), listed);
  const nodes = new Map<string, Built>();
  const written = variables.map(({ uid, dataType }) => ({ ...declared(uid), dataType }));
  const notes: Notes = {
    slots: [],
    written,
    expressions: [],
    references: [],
    sources: new Set(["declared", ...(isFunction ? ["fnarg"] : []), ...listed.keys()]),
    toolsOf: (id) => nodes.get(id)?.made?.tools?.() ?? [],
  };

  const around = new Map(Array.from(listed.keys(), (id) => [id, { out: [] as Edge[], in: [] as Edge[] }]));
  for (const edge of edges) {
    around.get(edge.from.nodeId)?.out.push(edge);
    around.get(edge.to.nodeId)?.in.push(edge);
    if (edge.prompt && /^agent(Task|Delegate)$/.test(edge.type)) {
      notes.expressions.push({ expression: edge.prompt, location: edge.location.at("prompt", "expression") });
    } else if (edge.type === "agentTask") edge.location.warn("This agentTask edge will fail: it has no prompt.");
  }
  for (const [id, { location, value }] of listed) {
    if (!value) continue;
    if (nameProblem(id)) location.at("id").error(`A node's id ${nameProblem(id)}.`);
    const { out = [], in: arriving = [] } = around.get(id) ?? {};
    const outgoing = out
      .filter(({ type }) => type !== "tool")
      .map(({ type, from, to, prompt, description, location }) => {
        return [{ type, port: from.port || "ctrl", to: to.nodeId, prompt, description }, location] as const;
      });
    const node = new ForestHubNodeBuilder(id, location, build, notes, new Map(outgoing), {
      asTool: arriving.some(({ type }) => type === "tool"),
      reached: arriving.length > 0,
      tools: [...new Set(out.filter(({ type }) => type === "tool").map(({ to }) => to.nodeId))],
    });
    nodes.set(id, { type: value.type, node, made: buildNode(value, node) });
  }
  for (const edge of edges) checkArrival(edge, nodes);

  const entry = [...nodes.values()].findLast(({ made }) => made?.role === "entry")?.node;
  const graph: Graph = { nodes: new Map(), entry: entry?.id, variables, slots: notes.slots };
  for (const [id, built] of nodes) {
    const { role, run = () => undefined, pure = false } = built.made ?? {};
    const fires = role === "trigger" || role === "timer";
    if (fires && isFunction) built.node.location.at("type").error(`A function cannot hold the trigger ${quote(id)}.`);
    graph.nodes.set(id, { id, edges: exitsOf(built, id === entry?.id), trigger: fires || id === entry?.id, pure, run });
  }
  if (isFunction && !entry?.target)
    root.at("nodes").error("A function needs an OnFunctionCall node with an edge from it.");
  return { graph, notes };
}
