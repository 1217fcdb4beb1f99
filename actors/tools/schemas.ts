import type { StandardJSONSchemaV1 } from "@standard-schema/spec";
import { invalid } from "#actors/common";
import {
  conform,
  conformToJsonSchema,
  type ErrorCode,
  isPlain,
  isSchema,
  type JsonSchema,
  messageOf,
  type Schema,
} from "#core";
import { revived, zodToJson } from "./zod.ts";

/** A Standard Schema, such as Zod's, or a JSON Schema. */
export type AnySchema<Output = unknown> = Schema<Output> | JsonSchema;

/** Why this cannot be a schema. An object of Zod fields would otherwise be a JSON Schema that takes anything. */
export function schemaProblem(schema: unknown): string | undefined {
  if (schema === undefined || isSchema(schema)) return undefined;
  if (!isPlain(schema)) return "must be a Standard Schema or a JSON Schema";
  return Object.values(schema).some(isSchema)
    ? "holds schemas but is none. Wrap them, as in z.object({ ... })"
    : undefined;
}

/** Reads JSON data: gives it as the schema parses it, or throws `code`. A JSON Schema changes nothing. */
export async function checked(schema: AnySchema, value: unknown, code: ErrorCode, what: string): Promise<unknown> {
  return (await readAs(schema, value, code, what)).parsed;
}

/** Like `checked`. `input` is the data as the schema takes it, with dates and BigInts where it wants them. */
export async function readAs(
  schema: AnySchema,
  value: unknown,
  code: ErrorCode,
  what: string,
): Promise<{ input: unknown; parsed: unknown }> {
  if (!isSchema(schema)) {
    await conformToJsonSchema(schema, value, code, what);
    return { input: value, parsed: value };
  }
  const standard = schema["~standard"];
  const result = await standard.validate(value);
  const mended = result.issues && revived(value, result.issues);
  if (mended !== undefined) return readAs(schema, mended, code, what);
  return {
    input: value,
    parsed: await conform({ "~standard": { ...standard, validate: () => result } }, value, code, what),
  };
}

function convert(schema: Schema): JsonSchema {
  const { vendor, jsonSchema } = schema["~standard"] as Schema["~standard"] & Partial<StandardJSONSchemaV1.Props>;
  if (vendor === "zod") return zodToJson(schema);
  if (!jsonSchema) throw invalid(`its library, ${vendor}, gives no JSON Schema of it`);
  return JSON.parse(JSON.stringify(jsonSchema.input({ target: "draft-2020-12" }))) as JsonSchema;
}

const shown = new WeakMap<AnySchema, JsonSchema>();

/** The schema as a model is shown it. If it has no such form, throws `INVALID_ARGUMENT` with `what` as the subject. */
export function shownSchema(schema: AnySchema, what = "The schema"): JsonSchema {
  let json = shown.get(schema);
  if (json) return json;
  try {
    json = withoutRootReference({ ...(isSchema(schema) ? convert(schema) : schema) });
  } catch (error) {
    throw invalid(`${what} cannot be shown to a model: ${messageOf(error).replace(/\.$/, "")}.`);
  }
  delete json.$schema;
  shown.set(schema, json);
  return json;
}

/** For a schema that only checks, and so need not have a JSON form. */
export function shownIfPossible(schema: AnySchema): JsonSchema | undefined {
  try {
    return shownSchema(schema);
  } catch {
    return undefined;
  }
}

/** Providers look for the type at the root, where a named schema has only a reference to its definition. */
function withoutRootReference(schema: JsonSchema): JsonSchema {
  const { $ref, ...rest } = schema;
  const [, group = "", name = ""] = /^#\/(\$defs|definitions)\/([^/]+)$/.exec(String($ref)) ?? [];
  const definitions = schema[group];
  const target = isPlain(definitions) && definitions[name];
  return isPlain(target) ? { ...target, ...rest } : schema;
}

/** Some providers refuse these at the root of a tool's schema. */
export const isCombination = (schema: JsonSchema): boolean =>
  ["anyOf", "oneOf", "allOf"].some((keyword) => keyword in schema);

/** Whether values other than objects can fit it. */
export function takesNonObjects({ type, anyOf, oneOf, enum: choices }: JsonSchema): boolean {
  if (type !== undefined) return type !== "object";
  const branches = anyOf ?? oneOf;
  if (Array.isArray(branches)) return branches.some((branch) => isPlain(branch) && takesNonObjects(branch));
  return choices !== undefined;
}

function moved(value: unknown, move: (reference: string) => string): unknown {
  if (Array.isArray(value)) return value.map((item) => moved(item, move));
  if (!isPlain(value)) return value;
  const isLocal = (name: string, field: unknown) => name === "$ref" && typeof field === "string" && field[0] === "#";
  return Object.fromEntries(
    Object.entries(value).map(([name, field]) => [
      name,
      isLocal(name, field) ? move(String(field)) : moved(field, move),
    ]),
  );
}

const under = (name: string, reference: string) => `#/properties/${name}${reference.slice(1)}`;

/** The schema as a property of another, with its references to itself still true. */
export const asProperty = (name: string, schema: JsonSchema): JsonSchema =>
  moved(schema, (reference) => under(name, reference)) as JsonSchema;

/** An object whose one field has this schema. Definitions stay at the root, where providers look for them. */
export function objectAround(name: string, schema: JsonSchema): JsonSchema {
  const move = (reference: string) =>
    /^#\/(\$defs|definitions)\//.test(reference) ? reference : under(name, reference);
  const { $defs, definitions, ...field } = moved(schema, move) as JsonSchema;
  return {
    type: "object",
    properties: { [name]: field },
    required: [name],
    ...(isPlain($defs) && { $defs }),
    ...(isPlain(definitions) && { definitions }),
  };
}
