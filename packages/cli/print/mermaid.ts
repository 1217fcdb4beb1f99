import type { GraphShape } from "#troupe";
import type { EdgeShape } from "#troupe/internal";

/** Mermaid reads HTML, Markdown and its own syntax even inside quotes, so all but plain text becomes entity codes. */
const label = (text: string) =>
  `"${text.replace(/[^\p{L}\p{N}\p{M} _-]|(?<![\p{L}\p{N}])[_-]|_(?![\p{L}\p{N}])|(?<=direction) /gu, (character) => `#${character.codePointAt(0)};`)}"`;

function arrow({ kind, to, conditional }: EdgeShape, index: number): string {
  if (kind === "error") return `-. ${conditional ? "on error when" : "on error"} .->`;
  if (kind === "switch") return `-- ${index === to.length - 1 ? "otherwise" : `case ${index + 1}`} -->`;
  return conditional ? `-- ${kind === "fanOut" ? "select" : "when"} -->` : "-->";
}

/** Mermaid's ids are numbered under `prefix`, so that users' ids are only ever labels. */
function draw({ start, nodes, edges, joins }: GraphShape, prefix: string): string[] {
  const keys = new Map(nodes.map(({ id }, index) => [id, `${prefix}n${index}`]));
  const key = (id: string) => keys.get(id) ?? "";
  const lines = [`${prefix}in((start)) --> ${key(start)}`];

  for (const { id, graph, stateful } of nodes) {
    if (!graph) lines.push(stateful ? `${key(id)}[(${label(id)})]` : `${key(id)}[${label(id)}]`);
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
