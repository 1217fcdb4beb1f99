import { existsSync } from "node:fs";
import { realpath } from "node:fs/promises";
import { dirname, isAbsolute, relative, resolve } from "node:path";
import { conformToJsonSchema, hasCode, type JsonSchema, messageOf, quote, type Schema } from "#core";
import { isMapping, type Path, type Source, valueAt } from "#formats/common";
import type { Checks } from "../../run/graph.ts";
import { parsedOrText } from "../../run/texts.ts";
import { Outline } from "../outline.ts";
import { documentAt } from "./arena.ts";

/** The schemas that could be read, by the names that the pack gives their files. */
export type Schemas = Map<string, JsonSchema>;

/** What a schema holds is sent to a model, so a pack may not name just any file of the machine. */
async function leavesFolder(packFile: string, file: string): Promise<boolean> {
  const real = (path: string) => realpath(path).catch(() => undefined);
  const [folder, target] = [resolve(dirname(packFile)), resolve(dirname(packFile), file)];
  const realTarget = await real(target);
  const way =
    realTarget === undefined ? relative(folder, target) : relative((await real(folder)) ?? folder, realTarget);
  return /^\.\.(?:$|[\\/])/.test(way) || isAbsolute(way);
}

/** Why a schema cannot be used, if it cannot. */
export async function schemaProblem(schema: JsonSchema, what: string): Promise<string | undefined> {
  try {
    await conformToJsonSchema(schema, null, "INVALID_INPUT", what);
  } catch (error) {
    if (hasCode(error, "INVALID_ARGUMENT")) return messageOf(error);
  }
  return undefined;
}

async function readSchema(source: Source, path: Path, schemas: Schemas, level: "error" | "warn"): Promise<void> {
  const { documents, problems, services } = source;
  const [document] = documents;
  const file = valueAt(document.value, path);
  if (typeof file !== "string" || file === "" || schemas.has(file)) return;
  // A run's stored source holds only files that have passed.
  if (!services && (await leavesFolder(document.file, file))) {
    return problems[level](document, path, `${quote(file)} lies outside the pack's folder.`, {
      suggestion: "Move it inside.",
    });
  }
  const found = await documentAt(source, path);
  if (typeof found === "string") {
    // Published packs name files that they do not ship. One that is there, but empty, has lost its content.
    const isEmptied = !services && existsSync(resolve(dirname(document.file), file));
    if (isEmptied) return problems[level](document, path, found);
    return problems.warn(document, path, `${found} Nothing is checked against it.`);
  }
  if (!found) return;
  const problem = isMapping(found.value)
    ? await schemaProblem(found.value, quote(file))
    : `${quote(file)} holds no JSON Schema.`;
  if (problem) problems[level](document, path, problem);
  else schemas.set(file, found.value as JsonSchema);
}

/** Reads the schemas of a composition and of its steps. Its own never stopped a pack, so they only warn. */
export async function readSchemas(source: Source, path: Path, schemas: Schemas): Promise<void> {
  const [document] = source.documents;
  const fields = valueAt(document.value, path);
  if (!isMapping(fields)) return;
  for (const entry of new Outline(fields, path, document, source.problems).entries) {
    await readSchema(source, [...entry.path, "output_schema"], schemas, "error");
  }
  for (const key of ["input_schema", "output_schema"]) await readSchema(source, [...path, key], schemas, "warn");
}

function standardSchema(schema: JsonSchema, place: string): Schema {
  const validate = (value: unknown) =>
    conformToJsonSchema(schema, value ?? null, "INVALID_INPUT", "It").then(
      () => ({ value }),
      (error: unknown) => ({ issues: [{ message: `${place}: ${messageOf(error).replace(/^.*?: /, "")}` }] }),
    );
  return { "~standard": { version: 1, vendor: "troupe", validate } };
}

export function checksOf({ documents: [document] }: Source, path: Path, schemas: Schemas): Checks {
  const schemaAt = (key: string) => schemas.get(String(valueAt(document.value, [...path, key])));
  const [input, output] = [schemaAt("input_schema"), schemaAt("output_schema")];
  const check = (schema: JsonSchema, value: unknown) =>
    conformToJsonSchema(schema, value, "INVALID_OUTPUT", "The output");
  const { file, line, column } = input ? document.locate([...path, "input_schema"]) : { file: "", line: 0, column: 0 };
  return {
    input: input && standardSchema(input, `${file}:${line}:${column}`),
    // A step with no schema of its own gives its JSON as text.
    output:
      output &&
      ((value) =>
        check(output, value).catch(() => check(output, typeof value === "string" ? parsedOrText(value) : value))),
  };
}
