import { tool, type Tool, toolName } from "#actors/tools";
import { type JsonSchema, messageOf, quote, type Schema } from "#core";
import { coerce, type DataType, type Value } from "../../api/values.ts";
import type { Frame } from "../graph/frame.ts";

export const JSON_TYPES = { int: "integer", float: "number", bool: "boolean", string: "string", image: "string" };

/** What a node offers a model. `run` is part of the agent's handler, and stores its own effects. */
export type ToolOffer =
  | {
      name: string;
      description: string;
      /** Each is required unless `optional`, and is taken strictly. A list is a choice among those texts. */
      parameters: Record<string, DataType | readonly string[]>;
      optional?: readonly string[];
      run(args: Record<string, Value | undefined>, frame: Frame, depth: number): unknown;
    }
  | { name: string; ready: Tool };

type OwnOffer = Exclude<ToolOffer, { ready: Tool }>;

/** Checks a model's arguments as the format does, and with no schema compiler in memory. */
function inputOf({ parameters, optional = [] }: OwnOffer): Schema<Record<string, Value | undefined>> {
  const read = (args: Record<string, unknown>, [name, type]: [string, DataType | readonly string[]]) => {
    if (!Object.hasOwn(args, name) && !optional.includes(name)) throw new Error(`${quote(name)} is missing.`);
    const given = Object.hasOwn(args, name) ? args[name] : undefined;
    if (typeof type !== "string" && !type.includes(given as string)) {
      throw new Error(`${quote(name)} must be one of ${type.join(", ")}.`);
    }
    try {
      return [name, coerce(given, typeof type === "string" ? type : "string")] as const;
    } catch (cause) {
      throw new Error(`${quote(name)}: ${messageOf(cause)}`, { cause });
    }
  };
  const validate = (args: unknown) => {
    try {
      return {
        value: Object.fromEntries(
          Object.entries(parameters).map((each) => read(args as Record<string, unknown>, each)),
        ),
      };
    } catch (error) {
      return { issues: [{ message: messageOf(error) }] };
    }
  };
  return { "~standard": { version: 1, vendor: "troupe", validate } };
}

function parametersOf({ parameters, optional = [] }: OwnOffer): JsonSchema {
  const schemaOf = (type: DataType | readonly string[]) =>
    typeof type === "string" ? { type: JSON_TYPES[type] } : { type: "string", enum: type };
  return {
    type: "object",
    properties: Object.fromEntries(Object.entries(parameters).map(([name, type]) => [name, schemaOf(type)])),
    required: Object.keys(parameters).filter((name) => !optional.includes(name)),
  };
}

/** A name that is taken gets a number, so that every tool can be reached. */
export function toolsFrom(offers: readonly ToolOffer[], frame: Frame, depth: number): Tool[] {
  const taken = new Set<string>();
  return offers.map((offer) => {
    let name = toolName(offer.name);
    for (let count = 2; taken.has(name); count++) name = toolName(`${offer.name}_${count}`);
    taken.add(name);
    if ("ready" in offer) return tool({ ...offer.ready.spec, name });
    return tool({
      name,
      description: offer.description,
      input: inputOf(offer),
      parameters: parametersOf(offer),
      ownSteps: true,
      run: (args) => offer.run(args, frame, depth),
    });
  });
}
