import { type ElicitRequestFormParams, isSpecType, type PrimitiveSchemaDefinition } from "@modelcontextprotocol/server";
import { parseJson } from "#io";
import { type JsonSchema, TroupeError } from "#troupe";
import { isPlain, messageOf, quote } from "#troupe/internal";
import { replacer } from "../json.ts";

/** An MCP form is a flat object of texts, numbers, booleans and choices. Any other value is typed as JSON. */

type Content = Record<string, unknown>;

export interface Form {
  params: ElicitRequestFormParams;
  /** The answer that a filled form stands for. */
  read: (content: Content) => unknown;
  /** The answer that means no, if the question has one. */
  refusal?: { value: unknown };
}

interface Field {
  shown: PrimitiveSchemaDefinition;
  isJson?: true;
}

const FORMATS: unknown[] = ["email", "uri", "date", "date-time"];

/** The schemas of which a value must fit one, each with one type. */
function branchesOf(schema: JsonSchema): JsonSchema[] {
  const { anyOf, oneOf, type, ...rest } = schema;
  const union = anyOf ?? oneOf;
  if (Array.isArray(type)) return type.map((each: unknown) => ({ ...schema, type: each }));
  if (type !== undefined || !Array.isArray(union)) return [schema];
  return union.filter(isPlain).flatMap((branch) => branchesOf({ ...rest, ...branch }));
}

function asPrimitive({ $schema: _, format, ...schema }: JsonSchema): PrimitiveSchemaDefinition | undefined {
  const choices = "const" in schema ? [schema.const] : schema.enum;
  const isChoice = Array.isArray(choices) && choices.every((each) => typeof each === "string");
  const field = {
    ...schema,
    ...(isChoice && { type: "string", enum: choices }),
    ...(FORMATS.includes(format) && { format }),
  };
  return isSpecType.PrimitiveSchemaDefinition(field) ? field : undefined;
}

function fieldFor(schema: JsonSchema): Field {
  const branches = branchesOf(schema).filter(({ type }) => type !== "null");
  const [first] = branches;
  // Text or yes-and-no, as a person's turn in a team is, is asked as text. Declining says no.
  const isTurn = branches.map(({ type }) => type).join() === "string,boolean";
  const shown = first && (branches.length === 1 || isTurn) && asPrimitive(first);
  if (shown) return { shown };
  const { $schema: _, ...wanted } = schema;
  return {
    shown: { type: "string", description: `JSON that fits this schema: ${JSON.stringify(wanted)}` },
    isJson: true,
  };
}

function readField(name: string, { isJson }: Field, value: unknown): unknown {
  try {
    return isJson && typeof value === "string" ? parseJson(value) : value;
  } catch (error) {
    throw new TroupeError("INVALID_ANSWER", `${quote(name)} is not valid JSON: ${messageOf(error)}`);
  }
}

function objectForm(message: string, properties: Record<string, unknown>, required: unknown): Form {
  const fields = Object.entries(properties).map(([name, each]) => [name, fieldFor(isPlain(each) ? each : {})] as const);
  const requestedSchema = {
    type: "object" as const,
    properties: Object.fromEntries(fields.map(([name, { shown }]) => [name, shown])),
    required: fields.map(([name]) => name).filter((name) => Array.isArray(required) && required.includes(name)),
  };
  const read = (content: Content) => {
    const filled = fields.filter(
      ([name, { isJson }]) => Object.hasOwn(content, name) && !(isJson && content[name] === ""),
    );
    return Object.fromEntries(filled.map(([name, field]) => [name, readField(name, field, content[name])]));
  };
  return { params: { mode: "form", message, requestedSchema }, read };
}

function valueForm(message: string, name: string, schema: JsonSchema): Form {
  const { params, read } = objectForm(message, { [name]: schema }, [name]);
  return {
    params,
    read(content) {
      const values = Object.values(read(content) as object);
      if (values.length === 0) throw new TroupeError("INVALID_ANSWER", `The form lacks ${quote(name)}.`);
      return values[0] as unknown;
    },
  };
}

/** All of the question is shown, so that nobody approves arguments that they have not seen. */
function wordsOf(question: unknown): string {
  if (typeof question === "string") return question;
  const json = (value: unknown) => JSON.stringify(value, replacer, 2) ?? "";
  if (!isPlain(question) || typeof question.text !== "string") return json(question);
  const { text, kind: _, ...details } = question;
  return Object.keys(details).length > 0 ? `${text}\n\n${json(details)}` : text;
}

/** The form that asks a run's question. `problem` says why the last answer was not accepted. */
export function formFor(question: unknown, schema: JsonSchema = { type: "string" }, problem?: string): Form {
  const message = [problem, wordsOf(question)].filter(Boolean).join("\n\n");
  const branches = branchesOf(schema);
  const takes = (wanted: string) => branches.some(({ type }) => type === wanted);
  const refusal = takes("boolean") ? { value: false } : takes("null") ? { value: null } : undefined;
  const isApproval = isPlain(question) && question.kind === "approval";
  const [first, ...others] = branches.filter(({ type }) => type !== "null" && !(isApproval && type === "boolean"));

  if (isPlain(first?.properties) && others.length === 0)
    return { ...objectForm(message, first.properties, first.required), refusal };
  return { ...valueForm(message, isApproval ? "approved" : "answer", schema), refusal };
}
