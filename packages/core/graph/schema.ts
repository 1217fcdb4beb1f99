import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import type { ErrorObject, ValidateFunction } from "ajv";
import { type ErrorCode, messageOf, TroupeError } from "../errors.ts";
import { isObject } from "../values/plain.ts";

/** Any Standard Schema: Zod, Valibot, ArkType and others. */
export type Schema<Output = unknown, Input = unknown> = StandardSchemaV1<Input, Output>;

export type JsonSchema = Record<string, unknown>;

export function isSchema(value: unknown): value is Schema {
  return (isObject(value) || typeof value === "function") && "~standard" in value;
}

function mismatch(code: ErrorCode, what: string, problems: string[]): TroupeError {
  const shown = problems.slice(0, 5).join("; ") + (problems.length > 5 ? `; and ${problems.length - 5} more` : "");
  return new TroupeError(code, `${what} does not fit its schema: ${shown}`);
}

function accept<T>(result: StandardSchemaV1.Result<T>, code: ErrorCode, what: string): T {
  if (!result.issues) return result.value;
  // A problem of the whole value goes first, since after a field's it would read as more about that field.
  const issues = result.issues.toSorted((a, b) => Number(!!a.path?.length) - Number(!!b.path?.length));
  const problems = issues.map(({ path = [], message }) => {
    const place = path.map((step) => String(isObject(step) ? step.key : step)).join(".");
    return place ? `${place}: ${message}` : message;
  });
  throw mismatch(code, what, problems);
}

/** Gives the value as the schema parses it, or throws `code`. It is a promise only if the schema is asynchronous. */
export function conform<T>(schema: Schema<T>, value: unknown, code: ErrorCode, what: string): T | Promise<T> {
  const result = schema["~standard"].validate(value);
  return result instanceof Promise ? result.then((late) => accept(late, code, what)) : accept(result, code, what);
}

/** Zod leaves the schema of a date or a big integer empty. A form needs to know of them, and validators ignore the note. */
function noteType({
  zodSchema,
  jsonSchema,
}: {
  zodSchema: { _zod: { def: { type: string } } };
  jsonSchema: JsonSchema;
}): void {
  const { type } = zodSchema._zod.def;
  if (type === "date" || type === "bigint") jsonSchema["x-type"] = type;
}

/** The schema as data, so that a process without the workflow's code can check a value. Not every library has one. */
export function toJsonSchema(schema: Schema | JsonSchema): JsonSchema | undefined {
  if (!isSchema(schema)) return schema;
  const { jsonSchema } = schema["~standard"] as Partial<StandardJSONSchemaV1.Props>;
  try {
    const converted = jsonSchema?.input({
      target: "draft-2020-12",
      libraryOptions: { unrepresentable: "any", override: noteType },
    });
    return converted && (JSON.parse(JSON.stringify(converted)) as JsonSchema);
  } catch {
    return undefined;
  }
}

const MAX_COMPILED = 256;

/** By the schema's text, since stored and generated schemas are new objects each time. The oldest goes first. */
const compiled = new Map<string, ValidateFunction>();

async function compile(schema: JsonSchema): Promise<ValidateFunction> {
  const text = JSON.stringify(schema);
  const known = compiled.get(text);
  if (known) return known;
  const older = /draft-0[467]/.test(String(schema.$schema));
  const Validator = older ? (await import("ajv")).Ajv : (await import("ajv/dist/2020.js")).Ajv2020;
  // Ajv refuses a `$schema` that it does not know, and with `$async` it would pass any value.
  const usable = isObject(schema) ? { ...schema, $schema: undefined, $async: undefined } : schema;
  const validate = new Validator({ strict: false, allErrors: true, validateFormats: false }).compile(usable);
  compiled.set(text, validate);
  for (const oldest of [...compiled.keys()].slice(0, -MAX_COMPILED)) compiled.delete(oldest);
  return validate;
}

function describe({ instancePath, message = "is not valid", params }: ErrorObject): string {
  const named: unknown = params.additionalProperty ?? params.allowedValues ?? params.allowedValue;
  const problem = named === undefined ? message : `${message}: ${JSON.stringify(named)}`;
  return instancePath ? `${instancePath.slice(1).replaceAll("/", ".")}: ${problem}` : problem;
}

export async function conformToJsonSchema(
  schema: JsonSchema,
  value: unknown,
  code: ErrorCode,
  what: string,
): Promise<void> {
  const validate = await compile(schema).catch((error: unknown) => {
    throw new TroupeError("INVALID_ARGUMENT", `${what} has a schema that cannot be used: ${messageOf(error)}`);
  });
  if (!validate(value)) throw mismatch(code, what, (validate.errors ?? []).map(describe));
}
