import { graphlib, layout } from "@dagrejs/dagre";
import type { Chart } from "#server/shapes";

type State = Chart["states"][number];

interface Point {
  x: number;
  y: number;
}

interface Size {
  width: number;
  height: number;
}

/** A state, with those inside it. Its position is in its parent, and theirs are in it. */
export interface StateBox extends Point, Size {
  state: State;
  /** What it invokes, and its transitions that stay inside it. */
  notes: string[];
  inside: StateBox[];
  arrows: Arrow[];
}

/** All transitions from one state to a sibling. The arrow to an initial state has no labels. */
export interface Arrow extends Point, Size {
  labels: string[];
  points: Point[];
}

const TEXT = { name: 7.6, note: 6.2, line: 16, around: 14 };
const PADDING = 12;
const NAME_HEIGHT = 34;
const DOT = 8;

const widthOf = (lines: string[]) => Math.max(0, ...lines.map((line) => line.length * TEXT.note + TEXT.around));

const isWithin = (outer: string[], inner: string[]) => outer.every((name, depth) => inner[depth] === name);

/** Each transition with one target, by the paths of its ends. */
const linksOf = ({ states, transitions }: Chart) =>
  transitions.flatMap(({ from, to, label }) =>
    (to.length > 0 ? to : [undefined]).map((target) => ({
      label,
      from: states[from]?.path ?? [],
      to: target === undefined ? undefined : states[target]?.path,
    })),
  );

type Link = ReturnType<typeof linksOf>[number];

function notesOn({ path, invokes = [] }: State, links: Link[]): string[] {
  const below = (inner: string[]) => inner.slice(path.length).join(".");
  const notes = links.flatMap(({ label, from, to }) => {
    const isOwn = from.length === path.length && isWithin(path, from);
    if (isOwn && !to) return label;
    if (isOwn && to && isWithin(path, to)) return `${label} → ${below(to) || "again"}`;
    const comesBack = !isOwn && to?.length === path.length && isWithin(path, to) && isWithin(path, from);
    return comesBack ? `${below(from)}: ${label} → again` : [];
  });
  return [...invokes.map((each) => `invoke ${each}`), ...new Set(notes)];
}

function place(chart: Chart, links: Link[], state: State, across: boolean): StateBox {
  const { path } = state;
  const depth = path.length;
  const notes = notesOn(state, links);
  const name = path.at(-1);
  const top = (name === undefined ? PADDING / 2 : NAME_HEIGHT) + notes.length * TEXT.line + (notes.length > 0 ? 6 : 0);
  const least = Math.max(48, (name ?? "").length * TEXT.name, widthOf(notes)) + 2 * PADDING;
  const inside = chart.states
    .filter((each) => each.path.length === depth + 1 && isWithin(path, each.path))
    .map((each) => place(chart, links, each, across));
  if (inside.length === 0) return { state, notes, inside, arrows: [], x: 0, y: 0, width: least, height: top };

  const plan = new graphlib.Graph().setGraph({ rankdir: across ? "LR" : "TB", nodesep: 16, ranksep: 36, edgesep: 16 });
  // Dagre keeps nodes in a plain object, so it is given positions and never a state's name.
  const keyOf = (inner: string[]) => inside.findIndex((box) => isWithin(box.state.path, inner));
  inside.forEach((box, at) => plan.setNode(`s${at}`, box));
  const arrows = new Map<string, Arrow>();
  const connect = (from: string, to: string, label?: string) => {
    const arrow = arrows.get(`${from} ${to}`) ?? { labels: [], points: [], x: 0, y: 0, width: 0, height: 0 };
    if (label !== undefined) arrow.labels.push(label);
    Object.assign(arrow, { width: widthOf(arrow.labels), height: arrow.labels.length * TEXT.line, labelpos: "c" });
    arrows.set(`${from} ${to}`, arrow);
    plan.setEdge(from, to, arrow);
  };
  const initial = inside.findIndex((box) => box.state.initial);
  if (initial >= 0) {
    plan.setNode("start", { width: DOT, height: DOT });
    connect("start", `s${initial}`);
  }
  // A transition between deeper states is drawn between the siblings that hold them, and its label names them.
  for (const { label, from, to = [] } of links) {
    const [source, target] = [keyOf(from), keyOf(to)];
    if (source < 0 || target < 0 || source === target) continue;
    const [start, end] = [from, to].map((each) => each.slice(depth + 1).join("."));
    connect(`s${source}`, `s${target}`, `${start ? `${start}: ` : ""}${label}${end ? ` → ${end}` : ""}`);
  }
  layout(plan);

  const { width = 0, height = 0 } = plan.graph() as Partial<Size>;
  const outer = Math.max(least, width + 2 * PADDING);
  const move = ({ x, y }: Point) => ({ x: x + (outer - width) / 2, y: y + top });
  const cornered = <Box extends Point & Size>(box: Box): Box => ({
    ...box,
    ...move({ x: box.x - box.width / 2, y: box.y - box.height / 2 }),
  });
  return {
    state,
    notes,
    inside: inside.map(cornered),
    arrows: [...arrows.values()].map((arrow) => ({ ...cornered(arrow), points: arrow.points.map(move) })),
    x: 0,
    y: 0,
    width: outer,
    height: top + height + PADDING,
  };
}

/** Lays a chart out from left to right, or else downwards. */
export const drawChart = (chart: Chart, across: boolean): StateBox =>
  place(chart, linksOf(chart), chart.states[0] ?? { path: [], type: "atomic" }, across);
