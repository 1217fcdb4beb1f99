import type { z } from "zod";
import { nearest, type RetryPolicy } from "#core";
import { type Document, isMapping, parseShape, type Path, type Problems, type Remark } from "#formats/common";
import { edgeSchema, flowSchema, MAX_EDGES, MAX_NODES, nodeSchema, subflowSchema } from "./schema.ts";

/** The sound fields of a mapping that may have faulty ones, so that one fault hides no other. */
type PartlyValid<Schema extends z.ZodObject> = Partial<z.output<Schema>> & { path: Path; faulty: boolean };

export type FlowNodeDraft = PartlyValid<typeof nodeSchema>;

export interface Draft {
  /** The document without the keys that only hold anchors. */
  value: Record<string, unknown>;
  top: PartlyValid<typeof flowSchema>;
  nodes: FlowNodeDraft[];
  edges: PartlyValid<typeof edgeSchema>[];
  subflows: PartlyValid<typeof subflowSchema>[];
}

/** `Problems`, for one document. */
export interface Report {
  error(path: Path, message: string, remark?: Remark): void;
  warn(path: Path, message: string, remark?: Remark): void;
  lineOf(path: Path): number;
}

export const reportOn = (document: Document, problems: Problems): Report => ({
  error: (...problem) => problems.error(document, ...problem),
  warn: (...problem) => problems.warn(document, ...problem),
  lineOf: (path) => document.locate(path).line,
});

function validFields<Schema extends z.ZodObject>(schema: Schema, value: unknown, path: Path): PartlyValid<Schema> {
  const given = isMapping(value) ? value : {};
  const fields = Object.entries<z.ZodType>(schema.shape).map(([key, field]) => [key, field.safeParse(given[key]).data]);
  return { ...Object.fromEntries(fields), path, faulty: !schema.safeParse(value).success } as PartlyValid<Schema>;
}

/** A key with nothing after it is as good as absent, unless it guards something. */
const withoutBlanks = ({ shape }: z.ZodObject, fields: Record<string, unknown>) =>
  Object.fromEntries(
    Object.entries(fields).filter(([key, value]) => value !== null || key === "review" || !(key in shape)),
  );

/** Gives nothing if the document is too far from a flow to be checked further. */
export function readDraft(document: Document, problems: Problems): Draft | undefined {
  const known = Object.keys(flowSchema.shape);
  const isAside = (key: string) => key.startsWith("x-") || (document.holdsAnchor?.([key]) && !nearest(key, known));
  if (!isMapping(document.value)) return void parseShape(flowSchema, document, problems);
  const own = Object.fromEntries(Object.entries(document.value).filter(([key]) => !isAside(key)));
  const value = withoutBlanks(flowSchema, own);
  if (Array.isArray(value.nodes))
    value.nodes = value.nodes.map((node: unknown) => (isMapping(node) ? withoutBlanks(nodeSchema, node) : node));
  parseShape(flowSchema, document, problems, { value });

  const list = <Schema extends z.ZodObject>(schema: Schema, key: string) =>
    Array.isArray(value[key]) ? value[key].map((item, index) => validFields(schema, item, [key, index])) : [];
  const [nodes, edges, subflows] = [
    list(nodeSchema, "nodes"),
    list(edgeSchema, "edges"),
    list(subflowSchema, "subflows"),
  ];
  if (nodes.length === 0 || Math.max(nodes.length, subflows.length) > MAX_NODES || edges.length > MAX_EDGES)
    return undefined;
  return { value, top: validFields(flowSchema, value, []), nodes, edges, subflows };
}

export const retryPolicy = (retry: FlowNodeDraft["retry"]): RetryPolicy | undefined =>
  typeof retry === "number" ? { attempts: retry + 1 } : retry;
