import { graphlib, layout } from "@dagrejs/dagre";
import type { Graph } from "#server/shapes";

interface Point {
  x: number;
  y: number;
}

export interface Box extends Point {
  /** Its id, after those of the child workflows around it. */
  key: string;
  member: Graph["nodes"][number];
  width: number;
  height: number;
  /** Set on a child workflow that is drawn with its members inside. */
  open: boolean;
}

export interface Line {
  from: string;
  to: string;
  kind: "edge" | "conditional" | "error" | "call";
  points: Point[];
}

export interface Drawing {
  width: number;
  height: number;
  boxes: Box[];
  lines: Line[];
}

const BOX = { least: 132, most: 220, height: 52, perLetter: 7.4, around: 50 };
/** How far from a side's middle a line may meet it, and how far it runs straight from there. */
const PORT_SPREAD = 9;
const leadOf = (across: boolean) => (across ? 21 : 13);
const GROUP = { padding: 14, title: 38 };
/** A graph with more members than this, in all, keeps its child workflows closed. */
const MOST_MEMBERS = 60;

export const keyOf = (within: string, id: string): string => `${within}\n${id}`;

export const idOf = (key: string): string => key.slice(key.lastIndexOf("\n") + 1);

export const parentOf = (key: string): string => key.slice(0, key.lastIndexOf("\n"));

const sizeOf = ({ nodes }: Graph): number => nodes.reduce((sum, { graph }) => sum + 1 + (graph ? sizeOf(graph) : 0), 0);

function linksOf({ nodes, edges, joins }: Graph): Omit<Line, "points">[] {
  const ids = new Set(nodes.map(({ id }) => id));
  const all: Omit<Line, "points">[] = [
    ...nodes.flatMap(({ id, uses = [] }) => uses.map((to) => ({ from: id, to, kind: "call" as const }))),
    ...joins.flatMap(({ from, to }) => from.map((source) => ({ from: source, to, kind: "edge" as const }))),
    ...edges.flatMap(({ kind, from, to, conditional }) => {
      const drawn: Line["kind"] = kind === "error" ? kind : conditional ? "conditional" : "edge";
      return to.map((target) => ({ from, to: target, kind: drawn }));
    }),
  ];
  const known = all.filter(({ from, to }) => ids.has(from) && ids.has(to));
  return [...new Map(known.map((each) => [keyOf(each.from, each.to), each])).values()];
}

function loopOn({ x, y, width, height }: Box, across: boolean): Point[] {
  const [middle, right] = [across ? x + width / 2 : y + height / 2, x + width];
  const along = (side: number, out: number) =>
    across ? { x: middle + side, y: y - out } : { x: right + out, y: middle + side };
  return [along(-12, 0), along(-14, 20), along(14, 20), along(12, 0)];
}

/** Dagre aims lines at the middles of boxes. These leave and arrive square to the sides that face each other. */
function routed(points: Point[], from: Box, to: Box, across: boolean): Point[] {
  if (from === to) return loopOn(from, across);
  const [along, aside] = across ? (["x", "y"] as const) : (["y", "x"] as const);
  const [length, breadth] = across ? (["width", "height"] as const) : (["height", "width"] as const);
  const forward = from[along] < to[along];
  const bends = points.slice(1, -1);
  const end = (box: Box, far: boolean, toward: Point = box): Point[] => {
    const middle = box[aside] + box[breadth] / 2;
    const side = middle + Math.max(-PORT_SPREAD, Math.min(PORT_SPREAD, toward[aside] - middle));
    const edge = box[along] + (far ? box[length] : 0);
    return [0, leadOf(across) * (far ? 1 : -1)].map((out) => ({ ...box, [along]: edge + out, [aside]: side }));
  };
  const [start, finish] = [end(from, forward, bends[0]), end(to, !forward, bends.at(-1)).reverse()];
  const [only, other] = bends;
  if (!only || other) return [...start, ...bends, ...finish];
  // Between neighbouring ranks a line turns in the gap, clear of any wider box beside its own.
  const lead = leadOf(across) * (forward ? 1 : -1);
  const turn = (level: Point | undefined, out: number) => ({ ...only, ...level, [along]: only[along] + out });
  return [
    ...start.slice(0, 1),
    turn(start[0], -lead),
    turn(start[0], 0),
    turn(finish[0], 0),
    turn(finish[0], lead),
    ...finish.slice(1),
  ];
}

function place(graph: Graph, across: boolean, opens: boolean, within: string): Drawing {
  const plan = new graphlib.Graph().setGraph({
    rankdir: across ? "LR" : "TB",
    nodesep: 24,
    ranksep: 2 * leadOf(across) + 2,
    edgesep: 14,
  });
  // Dagre keeps nodes in a plain object, so it is given keys and never a user's id.
  const members = graph.nodes.map((member) => {
    const key = keyOf(within, member.id);
    const inside = opens && member.graph ? place(member.graph, across, opens, key) : undefined;
    const named = Math.min(BOX.most, Math.max(BOX.least, member.id.length * BOX.perLetter + BOX.around));
    const position = inside
      ? {
          width: Math.max(named, inside.width + 2 * GROUP.padding),
          height: inside.height + GROUP.title + GROUP.padding,
        }
      : { width: named, height: BOX.height };
    plan.setNode(key, position);
    return { key, member, inside, position: position as typeof position & Point };
  });
  const lines = linksOf(graph).map(({ from, to, kind }): Line => {
    const line = { from: keyOf(within, from), to: keyOf(within, to), kind, points: [] };
    if (from !== to) plan.setEdge(line.from, line.to, line);
    return line;
  });
  layout(plan);

  const boxes: Box[] = [];
  const inner: Drawing[] = [];
  for (const { key, member, inside, position } of members) {
    const { width, height } = position;
    const box = {
      key,
      member,
      open: Boolean(inside),
      x: position.x - width / 2,
      y: position.y - height / 2,
      width,
      height,
    };
    boxes.push(box);
    if (inside) inner.push(moved(inside, position.x - inside.width / 2, box.y + GROUP.title));
  }
  const byKey = new Map(boxes.map((box) => [box.key, box]));
  for (const line of lines) {
    const [from, to] = [byKey.get(line.from), byKey.get(line.to)];
    if (from && to) line.points = routed(line.points, from, to, across);
  }
  return fitted([...boxes, ...inner.flatMap((each) => each.boxes)], [...lines, ...inner.flatMap((each) => each.lines)]);
}

function moved(drawing: Drawing, right: number, down: number): Drawing {
  const move = <P extends Point>(point: P): P => ({ ...point, x: point.x + right, y: point.y + down });
  const lines = drawing.lines.map((line) => ({ ...line, points: line.points.map(move) }));
  return { ...drawing, boxes: drawing.boxes.map(move), lines };
}

function fitted(boxes: Box[], lines: Line[]): Drawing {
  const corners = boxes.flatMap(({ x, y, width, height }) => [
    { x, y },
    { x: x + width, y: y + height },
  ]);
  const points = [...corners, ...lines.flatMap((line) => line.points)];
  const [xs, ys] = [points.map(({ x }) => x), points.map(({ y }) => y)];
  const [left, top] = [Math.min(...xs), Math.min(...ys)];
  return moved({ width: Math.max(...xs) - left, height: Math.max(...ys) - top, boxes, lines }, -left, -top);
}

/** Lays a graph out from left to right, or else downwards. */
export const draw = (graph: Graph, across: boolean): Drawing => place(graph, across, sizeOf(graph) <= MOST_MEMBERS, "");

/** A smooth path from the first point to the last, which bends toward those between. */
export function curveThrough(points: Point[]): string {
  const at = ({ x, y }: Point) => `${x.toFixed(1)} ${y.toFixed(1)}`;
  return points
    .map((point, index) => {
      const next = points[index + 1];
      if (index === 0) return `M${at(point)}`;
      if (!next) return points.length === 2 ? `L${at(point)}` : "";
      const end = index === points.length - 2 ? next : { x: (point.x + next.x) / 2, y: (point.y + next.y) / 2 };
      return `Q${at(point)} ${at(end)}`;
    })
    .join("");
}
