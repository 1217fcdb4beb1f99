import { createRequire } from "node:module";
import type * as Zod4 from "zod/v4/core";
import type * as Zod3 from "zod-to-json-schema";
import { invalid } from "#actors/common";
import { isObject, type JsonSchema, type Schema } from "#core";

/** Zod's schemas as JSON Schema, in each of its versions; and the types that JSON lacks, there and back. */

const require = createRequire(import.meta.url);

/** How a model writes the types that it can write at all. */
const WRITTEN_AS: Record<string, JsonSchema> = {
  date: { type: "string", format: "date-time" },
  bigint: { type: ["integer", "string"], pattern: "^-?\\d+$" },
  undefined: { not: {} },
  void: { not: {} },
};

const UNWRITABLE = new Set(["map", "set", "symbol", "function", "nan", "custom", "file"]);

function refuse(type: string, path: readonly (string | number)[]): never {
  const place = path.filter((_, index) => path[index - 1] === "properties").join(".");
  throw invalid(`${place || "it"} is of the type ${type}, which JSON lacks`);
}

function fromZod4(schema: Zod4.$ZodType): unknown {
  const { toJSONSchema, globalRegistry, registry } = require("zod/v4/core") as typeof Zod4;
  // An older copy of Zod keeps descriptions in a registry of its own, which its schemas can read.
  const get = (each: Zod4.$ZodType & { meta?(): unknown }) => each.meta?.() ?? globalRegistry.get(each);
  const unwritable: { type: string; path: (string | number)[]; zodSchema: Zod4.$ZodType }[] = [];
  const described = new Set<Zod4.$ZodType>();
  const json = toJSONSchema(schema, {
    io: "input",
    unrepresentable: "any",
    metadata: Object.assign(registry<Record<string, unknown>>(), { get }),
    override({ zodSchema, jsonSchema, path }) {
      const { type } = zodSchema._zod.def;
      // Its author may have said with `meta()` how it is written. That makes a copy, whose parent says nothing.
      if (type !== "file" && ["type", "anyOf", "oneOf", "enum"].some((keyword) => keyword in jsonSchema)) {
        for (let each: Zod4.$ZodType | undefined = zodSchema; each; each = each._zod.parent) described.add(each);
      } else if (UNWRITABLE.has(type)) unwritable.push({ type, path, zodSchema });
      else Object.assign(jsonSchema, WRITTEN_AS[type]);
    },
  });
  for (const { type, path, zodSchema } of unwritable) if (!described.has(zodSchema)) refuse(type, path);
  return json;
}

function fromZod3(schema: Schema): unknown {
  const { zodToJsonSchema, ignoreOverride } = require("zod-to-json-schema") as typeof Zod3;
  return zodToJsonSchema(schema as unknown as Parameters<typeof zodToJsonSchema>[0], {
    pipeStrategy: "input",
    // A reference would point into another field, which few providers follow. Only a cycle needs one.
    override(definition, { currentPath }, seen) {
      const { typeName, description } = definition as { typeName?: string; description?: string };
      const type = String(typeName).replace("Zod", "").toLowerCase();
      if (UNWRITABLE.has(type)) refuse(type, currentPath);
      if (WRITTEN_AS[type]) return { ...WRITTEN_AS[type], description };
      const isCycle = seen?.path.every((step, index) => step === currentPath[index]);
      return seen?.jsonSchema && !isCycle ? seen.jsonSchema : ignoreOverride;
    },
  });
}

/** Throws `INVALID_ARGUMENT` if it has a part that no JSON fits. */
export function zodToJson(schema: Schema): JsonSchema {
  const json = "_zod" in schema ? fromZod4(schema as Zod4.$ZodType) : fromZod3(schema);
  const text = JSON.stringify(json, (_, value: unknown) => (typeof value === "bigint" ? String(value) : value));
  return JSON.parse(text) as JsonSchema;
}

/** A day, or a time with its offset. One without would mean another moment on each node. */
const ISO_TIME = /^(\d{4}-\d\d-\d\d)(T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d))?$/;

function toDate(value: unknown): Date | undefined {
  const [text, day] = (typeof value === "string" && ISO_TIME.exec(value)) || [];
  if (text === undefined || day === undefined || Number.isNaN(Date.parse(text))) return undefined;
  // JavaScript takes February 30 for a day in March.
  return new Date(day).toISOString().startsWith(day) ? new Date(text) : undefined;
}

const toBigInt = (value: unknown) =>
  Number.isSafeInteger(value) || (typeof value === "string" && /^-?\d+$/.test(value))
    ? BigInt(value as number | string)
    : undefined;

type Path = readonly PropertyKey[];

interface Change {
  path: Path;
  value: unknown;
}

/** The fields of both versions' issues that tell what was wanted where. */
interface Issue {
  path?: Path;
  expected?: unknown;
  /** A union's issues, by branch: in Zod 4 with paths from the union on, and in Zod 3 with whole paths. */
  errors?: Issue[][];
  unionErrors?: { issues: Issue[] }[];
}

const valueAt = (root: unknown, path: Path) =>
  path.reduce((at, step): unknown => (isObject(at) ? Reflect.get(at, step) : undefined), root);

/** What would mend the issue, if it is only that a date or a BigInt is written as JSON. */
function changesFor(issue: Issue, root: unknown, base: Path): Change[] | undefined {
  const path = [...base, ...(issue.path ?? [])];
  for (const branch of issue.errors ?? issue.unionErrors?.map(({ issues }) => issues) ?? []) {
    const changes = branch.map((each) => changesFor(each, root, issue.errors ? path : []));
    if (changes.every((each) => each !== undefined)) return changes.flat();
  }
  const read = issue.expected === "date" ? toDate : issue.expected === "bigint" ? toBigInt : undefined;
  const value = read?.(valueAt(root, path));
  return value === undefined ? undefined : [{ path, value }];
}

/** A copy of JSON data, with dates and BigInts where the issues ask for them. Nothing if there is none to make. */
export function revived(data: unknown, issues: readonly object[]): unknown {
  const changes = issues.flatMap((issue) => changesFor(issue, data, []) ?? []);
  if (changes.length === 0) return undefined;
  const holder = { data: structuredClone(data) };
  for (const { path, value } of changes) {
    const parent = valueAt(holder, ["data", ...path].slice(0, -1));
    Object.defineProperty(parent, path.at(-1) ?? "data", { value });
  }
  return holder.data;
}
