import { isPlain, type JsonSchema } from "#core";
import type { ChatMessage } from "../messages.ts";
import type { Prompt } from "../request.ts";

/** Structured output: what a provider can enforce, and how to ask for it where it cannot. */

const NOTES = ["$schema", "title", "description"];
const LIMITS = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minItems", "maxItems"];
const ENFORCEABLE = new Set(["type", "enum", "const", "required", "additionalProperties", ...NOTES, ...LIMITS]);

/** The schema with its objects closed, as strict modes want it, unless that would change what it asks for. */
export function strictForm(schema: unknown): JsonSchema | undefined {
  if (!isPlain(schema) || !(schema.type ?? schema.anyOf)) return undefined;
  const { properties, items, anyOf, $schema, ...strict } = schema;
  if (!Object.keys(strict).every((keyword) => ENFORCEABLE.has(keyword))) return undefined;
  const types = [schema.type].flat();
  const parts: (JsonSchema | undefined)[] = [];
  const part = (inner: unknown) => parts[parts.push(strictForm(inner)) - 1];

  if (types.includes("object")) {
    const fields = Object.entries(isPlain(properties) ? properties : {});
    const required: unknown[] = Array.isArray(schema.required) ? schema.required : [];
    const fixed =
      fields.length > 0 && fields.length === required.length && fields.every(([name]) => required.includes(name));
    if (!fixed || schema.additionalProperties) return undefined;
    strict.properties = Object.fromEntries(fields.map(([name, field]) => [name, part(field)]));
    strict.additionalProperties = false;
  }
  if (types.includes("array")) strict.items = part(items);
  if (Array.isArray(anyOf)) strict.anyOf = anyOf.map(part);
  return parts.includes(undefined) ? undefined : strict;
}

/** The output schema as OpenAI's APIs take it. No provider enforces anything but an object. */
export function schemaFormat({
  output,
  outputName,
}: Prompt): { name: string; schema: JsonSchema; strict: boolean } | undefined {
  if (output?.type !== "object") return undefined;
  const strict = strictForm(output);
  const { $schema, ...schema } = strict ?? output;
  const wanted = outputName ?? output.title;
  const name = typeof wanted === "string" && /^[\w-]{1,64}$/.test(wanted) ? wanted : "output";
  return { name, schema, strict: strict !== undefined };
}

export function askingFor(schema: JsonSchema, messages: readonly ChatMessage[]): ChatMessage[] {
  const json = JSON.stringify(schema);
  const request = `Give your final answer as JSON alone, with no code fence, that fits this JSON Schema:\n${json}`;
  const [first, ...rest] = messages;
  if (first?.role !== "system") return [{ role: "system", content: request }, ...messages];
  return first.content.includes(json)
    ? [...messages]
    : [{ ...first, content: `${first.content}\n\n${request}` }, ...rest];
}
