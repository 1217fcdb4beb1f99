import type { GraphShape } from "#troupe";
import type { ChartShape, EdgeShape } from "#troupe/internal";

/** Mermaid reads HTML, Markdown and its own syntax even inside quotes, so all but plain text becomes entity codes. */
const escape = (text: string) =>
  text.replace(
    /[^\p{L}\p{N}\p{M} _-]|(?<![\p{L}\p{N}])[_-]|_(?![\p{L}\p{N}])|(?<=direction) /gu,
    (character) => `#${character.codePointAt(0)};`,
  );

const label = (...lines: string[]) => `"${lines.map(escape).join("<br/>")}"`;

function arrow({ kind, to, conditional, keep }: EdgeShape, index: number): string {
  if (keep && kind === "edge") return `-- ${conditional ? "latest when" : "latest"} -->`;
  if (kind === "error") return `-. ${conditional ? "on error when" : "on error"} .->`;
  if (kind === "switch") return `-- ${index === to.length - 1 ? "otherwise" : `case ${index + 1}`} -->`;
  return conditional ? `-- ${kind === "fanOut" ? "select" : "when"} -->` : "-->";
}

/** A state that holds others is a subgraph. An arrow from it to one of those leaves from "any state". */
function drawChart({ states, transitions }: ChartShape, prefix: string, id: string): string[] {
  const key = (at: number) => (at === 0 ? prefix : `${prefix}_s${at}`);
  const holds = (outer: number, inner: number) =>
    inner > outer && states[outer]?.path.every((part, depth) => states[inner]?.path[depth] === part);

  function drawState({ path, type, invokes = [] }: ChartShape["states"][number], index: number): string[] {
    const name = path.at(-1) ?? id;
    const own = transitions.filter(({ from }) => from === index);
    const actions = own.flatMap((each) => (each.to.length > 0 ? [] : `on ${each.label}`));
    const details = [...invokes.map((each) => `invoke ${each}`), ...new Set(actions)];
    const inside = [...states.entries()].filter(
      ([at, each]) => holds(index, at) && each.path.length === path.length + 1,
    );
    if (inside.length === 0) {
      const text = label(type === "history" ? `history: ${name}` : name, ...details);
      return [type === "final" ? `${key(index)}(((${text})))` : `${key(index)}(${text})`];
    }
    const hasAny = details.length > 0 || own.some(({ to }) => to.some((at) => holds(index, at)));
    const body = [
      ...inside.flatMap(([at, state]) => drawState(state, at)),
      ...inside.flatMap(([at, { initial }]) => (initial ? `${key(index)}_in((" ")) --> ${key(at)}` : [])),
      ...(hasAny ? [`${key(index)}_any[/${label("any state", ...details)}/]`] : []),
    ];
    const title = label(type === "parallel" ? `${name}, in parallel` : name);
    return [`subgraph ${key(index)}[${title}]`, ...body.map(indent), "end"];
  }

  // Mermaid puts a state in the subgraph that names it first, so the arrows come last.
  const arrows = transitions.flatMap(({ from, to, label: cause }) =>
    to.map((at) => `${key(from)}${holds(from, at) ? "_any" : ""} -- ${label(cause)} --> ${key(at)}`),
  );
  return [...states.slice(0, 1).flatMap(drawState), ...arrows];
}

/** Mermaid's ids are numbered under `prefix`, so that users' ids are only ever labels. */
function draw({ start, nodes, edges, joins }: GraphShape, prefix: string): string[] {
  const keys = new Map(nodes.map(({ id }, index) => [id, `${prefix}n${index}`]));
  const key = (id: string) => keys.get(id) ?? "";
  const lines = [`${prefix}in((start)) --> ${key(start)}`];

  for (const { id, graph, chart, stateful } of nodes) {
    if (chart) lines.push(...drawChart(chart, key(id), id));
    else if (!graph) lines.push(stateful ? `${key(id)}[(${label(id)})]` : `${key(id)}[${label(id)}]`);
    else lines.push(`subgraph ${key(id)}[${label(id)}]`, ...draw(graph, `${key(id)}_`).map(indent), "end");
  }
  for (const edge of edges) {
    edge.to.forEach((to, index) => lines.push(`${key(edge.from)} ${arrow(edge, index)} ${key(to)}`));
  }
  joins.forEach(({ from, to, partial }, index) => {
    const join = `${prefix}j${index}`;
    lines.push(`${join}{{${partial ? "partial join" : "join"}}} --> ${key(to)}`);
    lines.push(...from.map((source) => `${key(source)} --> ${join}`));
  });
  for (const { id, uses = [] } of nodes) lines.push(...uses.map((used) => `${key(id)} -. calls .-> ${key(used)}`));
  return lines;
}

const indent = (line: string) => `  ${line}`;

export function toMermaid(shape: GraphShape): string {
  return ["flowchart TD", ...draw(shape, "").map(indent)].join("\n");
}
