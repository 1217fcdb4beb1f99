import type { Expression } from "./expressions.ts";
import type { TemplatePart, Template } from "./parse.ts";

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

function inParts(parts: TemplatePart[], dotIsTop: boolean): Reference[] {
  return parts.flatMap((part) => {
    if (typeof part === "string") return [];
    if (part.kind === "template") return part.value ? inExpression(part.value, dotIsTop) : [];
    if (!("pipeline" in part)) return [];
    const own = inExpression(part.pipeline.value, dotIsTop);
    if (part.kind === "action") return own;
    return [...own, ...inParts(part.body, dotIsTop && part.kind === "if"), ...inParts(part.otherwise, dotIsTop)];
  });
}

/** Every part of its data that a template reads lies at or below one of these. */
export const referencesOf = (template: Template): Reference[] => inParts(template.parts, true);
