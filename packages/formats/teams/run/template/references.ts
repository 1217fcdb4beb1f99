import type { Expression } from "./expressions.ts";
import type { Node, Template } from "./parse.ts";

/** A path from the top of a template's data, such as `steps`, `draft`, `output`. */
export interface Reference {
  path: string[];
  at: number;
}

/** Inside `with` and `range` the dot is something else, and only `$` leads to the top. */
function pathOf(expression: Expression, dotIsTop: boolean): string[] | undefined {
  if (expression.kind === "variable")
    return expression.name === "$" || (expression.name === "." && dotIsTop) ? [] : undefined;
  if (expression.kind === "fields") return pathOf(expression.of, dotIsTop)?.concat(expression.names);
  if (expression.kind !== "call" || expression.name !== "index") return undefined;
  const [of, ...keys] = expression.args;
  const names = keys.flatMap((key) => (key.kind === "literal" && typeof key.value === "string" ? [key.value] : []));
  return of && names.length === keys.length ? pathOf(of, dotIsTop)?.concat(names) : undefined;
}

function inExpression(expression: Expression, dotIsTop: boolean): Reference[] {
  const path = pathOf(expression, dotIsTop);
  if (path) return [{ path, at: expression.at }];
  const parts = expression.kind === "call" ? expression.args : expression.kind === "fields" ? [expression.of] : [];
  return parts.flatMap((part) => inExpression(part, dotIsTop));
}

function inNodes(nodes: Node[], dotIsTop: boolean): Reference[] {
  return nodes.flatMap((node) => {
    if (typeof node === "string") return [];
    if (node.kind === "template") return node.value ? inExpression(node.value, dotIsTop) : [];
    if (!("pipeline" in node)) return [];
    const own = inExpression(node.pipeline.value, dotIsTop);
    if (node.kind === "action") return own;
    return [...own, ...inNodes(node.body, dotIsTop && node.kind === "if"), ...inNodes(node.otherwise, dotIsTop)];
  });
}

/** Every part of its data that a template reads lies at or below one of these. */
export const referencesOf = (template: Template): Reference[] => inNodes(template.nodes, true);
