import { shownIfPossible, shownSchema } from "#actors/tools";
import { isSchema, type JsonSchema, service } from "#core";
import type { Adapter, AnyAction } from "./adapter.ts";
import { BUILT_IN } from "./built-in.ts";
import { schemaOf } from "./fields.ts";

/** Users' adapters that every workflow on a node may use. */
export const userAdapters = service<readonly Adapter[]>({ name: "troupe.adapters", create: () => [] });

/** Every action by its `adapter.action` name. A user's action takes the place of a built-in one of its name. */
export function actionsOf(adapters: readonly Adapter[] = []): Map<string, AnyAction> {
  return new Map(
    [...BUILT_IN, ...adapters].flatMap(({ name, actions }) =>
      Object.entries(actions).map(([id, action]) => [`${name}.${id}`, action] as const),
    ),
  );
}

/** An action's fields as a JSON Schema: all of them, or those that a model may set. */
export function parametersOf({ fields, parameters }: AnyAction, reader: "author" | "model" = "author"): JsonSchema {
  if (isSchema(parameters) && reader === "model") return shownSchema(parameters, "An action's parameters");
  if (parameters) return isSchema(parameters) ? (shownIfPossible(parameters) ?? { type: "object" }) : parameters;
  return fields ? schemaOf(fields, reader) : { type: "object" };
}
