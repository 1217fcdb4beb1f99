import { ensure } from "../maps.ts";
import { digest, quote } from "../names.ts";
import type { ChartShape } from "./chart.ts";
import type { Budget } from "./context.ts";
import type { Rate } from "./limits.ts";
import type { Home, Place } from "./place.ts";

export type Version = string | number;

/** Numbers within text count as numbers, so "1.10" comes after "1.9". No version is the oldest. */
export function compareVersions(a: Version | undefined, b: Version | undefined): number {
  if (a === undefined || b === undefined) return Number(a !== undefined) - Number(b !== undefined);
  if (typeof a === "number" && typeof b === "number") return a - b;
  return String(a).localeCompare(String(b), "en", { numeric: true });
}

/** A graph as data. A run stores its shape, so that any process can follow the run without its code. */
export interface GraphShape {
  name: string;
  version?: Version;
  /** Set on the graph of a keyed actor, whose run never ends. */
  keyed?: true;
  /** Its runs drop their old history, as keyed actors do. */
  endless?: true;
  retainMs?: number;
  schedule: "eager" | "supersteps";
  maxMessages: number;
  inheritsShared: boolean;
  home?: Home;
  /** Each node that meets this keeps one run of it alive. */
  resident?: Place;
  budget?: Budget;
  reports?: Reports;
  /** Stands for the data that the graph was made from, if any node can make it again. */
  recipe?: string;
  start: string;
  nodes: MemberShape[];
  edges: EdgeShape[];
  /** In a fixed order, since journal entries name a join by its index. */
  joins: JoinShape[];
}

/** Keys of shared state that a run's result shows as fields: each as it is, or as the list of its object's values. */
export type Reports = Readonly<Record<string, "value" | "values" | RecordsReport>>;

/** Like `values`. Once the run has ended, a record that has the fields of `unfinished` is shown with those of `becomes`. */
interface RecordsReport {
  unfinished: Readonly<Record<string, string>>;
  becomes: Readonly<Record<string, string>>;
}

export interface MemberShape {
  id: string;
  stateful?: true;
  pure?: true;
  /** Its restored state holds resources, so it stays on one node while that node lives. */
  resident?: true;
  /** It only stands for keyed actors, which live in runs of their own. */
  keyed?: true;
  place?: Place;
  /** Set if a function chooses the place for each message. */
  placedByMessage?: true;
  /** With a place: the time that all its attempts may take. */
  timeoutMs?: number;
  concurrency?: number;
  rate?: Rate;
  /** Set if either limit is kept for each key. */
  limitsByKey?: true;
  /** The ids of what it calls. */
  uses?: string[];
  /** Present when it is a statechart. */
  chart?: ChartShape;
  /** Present when the node is a child workflow. */
  graph?: GraphShape;
}

export interface EdgeShape {
  kind: "edge" | "error" | "fanOut" | "switch";
  from: string;
  /** For a switch: the cases in order, then the fallback. */
  to: string[];
  conditional: boolean;
  keep?: "latest";
}

export interface JoinShape {
  from: string[];
  to: string;
  partial: boolean;
}

const list = (ids: string[]) => `[${ids.map(quote).join(", ")}]`;

export function describeJoin({ from, to, partial }: JoinShape): string {
  return `${partial ? "partial join" : "join"} ${list(from)} -> ${quote(to)}`;
}

function describeEdge({ kind, from, to, conditional }: EdgeShape): string {
  const name = { edge: "edge", error: "error edge", fanOut: "fan-out", switch: "switch" }[kind];
  const targets = to.length === 1 ? to.map(quote).join() : list(to);
  return `${conditional && kind !== "switch" ? "conditional " : ""}${name} ${quote(from)} -> ${targets}`;
}

/** One line for each fact that a stored run depends on. Signatures hash these, so their wording is part of the format. */
function facts(shape: GraphShape): string[] {
  const lines = [
    `name ${quote(shape.name)}`,
    `schedule ${quote(shape.schedule)}`,
    `start ${quote(shape.start)}`,
    ...(shape.version === undefined ? [] : [`version ${JSON.stringify(shape.version)}`]),
    ...(shape.inheritsShared ? ["inherited shared state"] : []),
    ...(shape.keyed ? ["keyed"] : []),
    ...(shape.recipe ? [`file contents ${shape.recipe}`] : []),
    ...shape.edges.map(describeEdge),
    ...shape.joins.map(describeJoin),
  ];
  for (const { id, stateful, keyed, graph } of shape.nodes) {
    lines.push(
      `${graph ? "child workflow" : keyed ? "keyed executor" : stateful ? "stateful executor" : "executor"} ${quote(id)}`,
    );
    if (graph) lines.push(...facts(graph).map((line) => `${line} in child workflow ${quote(id)}`));
  }
  return lines.sort();
}

const signatures = new WeakMap<GraphShape, string>();

/** Equal for two graphs exactly when one can take over the other's runs. Function bodies do not count. */
export function signatureOf(shape: GraphShape): string {
  return ensure(signatures, shape, () => digest(facts(shape).join("\n")).slice(0, 22));
}

export function describeDifference(stored: GraphShape, current: GraphShape): string {
  const [before, after] = [new Set(facts(stored)), new Set(facts(current))];
  const changes = [
    ...[...before].filter((line) => !after.has(line)).map((line) => `removed ${line}`),
    ...[...after].filter((line) => !before.has(line)).map((line) => `added ${line}`),
  ];
  return changes.slice(0, 12).join("; ") + (changes.length > 12 ? `; and ${changes.length - 12} more changes` : "");
}

export const isPlaced = ({ place, placedByMessage, graph }: MemberShape): boolean =>
  (place ?? placedByMessage) !== undefined || (graph?.nodes.some(isPlaced) ?? false);

interface ShapeIndex {
  nodes: Map<string, MemberShape>;
  successors: Map<string, string[]>;
  /** By sender, the receivers on its edges with `keep: "latest"`. */
  keepingLatest: Map<string, string[]>;
}

const indexes = new WeakMap<GraphShape, ShapeIndex>();

function indexOf(shape: GraphShape): ShapeIndex {
  let index = indexes.get(shape);
  if (index) return index;
  index = {
    nodes: new Map(shape.nodes.map((member) => [member.id, member])),
    successors: new Map(),
    keepingLatest: new Map(),
  };
  for (const { from, to, keep } of shape.edges) if (keep) ensure(index.keepingLatest, from, () => []).push(...to);
  for (const { id, uses = [] } of shape.nodes) index.successors.set(id, [...uses]);
  for (const { from, to } of shape.edges) index.successors.get(from)?.push(...to);
  for (const { from, to } of shape.joins) for (const source of from) index.successors.get(source)?.push(to);
  indexes.set(shape, index);
  return index;
}

export function memberOf(shape: GraphShape, id: string): MemberShape | undefined {
  return indexOf(shape).nodes.get(id);
}

export const keepsLatest = (shape: GraphShape, from: string, to: string): boolean =>
  indexOf(shape).keepingLatest.get(from)?.includes(to) ?? false;

/** The given nodes, and every node that a message from them could reach. */
export function reachableFrom(shape: GraphShape, ids: Iterable<string>): Set<string> {
  const { successors } = indexOf(shape);
  const reached = new Set(ids);
  for (const id of reached) for (const next of successors.get(id) ?? []) reached.add(next);
  return reached;
}
