import { invalid } from "#actors/common";
import { checkOptions, type Fields, isObject, isPlain, listOf, oneOf, type OptionRules, quote, recordOf } from "#core";
import type { Action, Adapter, AdapterContext, Args, Field } from "./adapter.ts";

type Run = Action["run"];

/** By name, or as a list. A bare function is an action that takes any fields. */
type Actions =
  Readonly<Record<string, Run | Partial<Action>>> | readonly (string | (Partial<Action> & { name: string }))[];

export interface AdapterDefinition {
  name?: string;
  description?: string;
  actions?: Actions;
  /** The name and the descriptions, where they stand apart from the functions. */
  descriptor?: Pick<AdapterDefinition, "name" | "description" | "actions">;
  /** Runs the actions that have no function of their own. */
  execute?(action: string, args: Args, context: AdapterContext): unknown;
}

type ByName = AdapterDefinition | Actions | Run;

/** One, a list, or some by name. By name, an adapter may be just its actions, and `adapter.action` just a function. */
export type Adapters =
  AdapterDefinition | readonly AdapterDefinition[] | ReadonlyMap<string, ByName> | Readonly<Record<string, ByName>>;

const NAME = /^[A-Za-z][\w-]*$/;
const FIELD_TYPE = oneOf(["string", "number", "integer", "boolean", "array", "object"]);

const FIELD_OPTIONS: OptionRules<Omit<Field, "words">> = {
  type: [FIELD_TYPE, listOf(FIELD_TYPE)],
  description: "string",
  required: "boolean",
  enum: "list",
  aliases: "list",
  authorOnly: "boolean",
};

const ACTION_OPTIONS: OptionRules<Action> = {
  description: "string",
  fields: recordOf(FIELD_OPTIONS),
  parameters: ["schema", "object"],
  authorOnly: "boolean",
  destructive: ["boolean", "function"],
  run: "function",
};

const DESCRIPTOR_OPTIONS = { name: "string", description: "string", actions: ["object", "list"] } as const;

const ADAPTER_OPTIONS: OptionRules<AdapterDefinition> = {
  ...DESCRIPTOR_OPTIONS,
  descriptor: DESCRIPTOR_OPTIONS,
  execute: "function",
};

/** Each action's options by its name, from any of the forms of `actions`. */
function byName(adapterName: string, actions: Actions = {}): [string, Partial<Action>][] {
  const entries: unknown[][] = Array.isArray(actions)
    ? actions.map((item: unknown) => {
        const { name, ...action } = isPlain(item) ? item : { name: item };
        return [name, action];
      })
    : Object.entries(actions);
  return entries.map(([name, given]) => {
    if (typeof name !== "string") throw invalid(`Each action of the adapter ${quote(adapterName)} needs a name.`);
    const what = `The action ${quote(`${adapterName}.${name}`)}`;
    const action: unknown = typeof given === "function" ? { run: given } : given;
    if (!isPlain(action)) throw invalid(`${what} must be a function, or a plain object with a run function.`);
    checkOptions(what, action, ACTION_OPTIONS);
    return [name, action];
  });
}

function toAdapter(own: AdapterDefinition, key?: string): Adapter<Action> {
  // An instance of a class may have fields of its own.
  const isInstance = isAdapter(own) && !isPlain(own);
  const shown = isInstance ? Object.keys(ADAPTER_OPTIONS).map((name) => [name, (own as Fields)[name]]) : undefined;
  checkOptions("adapter()", shown ? Object.fromEntries(shown) : own, ADAPTER_OPTIONS);
  const { descriptor = {}, description = descriptor.description } = own;
  const name = key ?? own.name ?? descriptor.name ?? "";
  if (!NAME.test(name)) throw invalid("An adapter needs a name of letters, digits, dashes and underscores.");

  const parts = new Map(byName(name, descriptor.actions));
  for (const [id, action] of byName(name, own.actions)) parts.set(id, { ...parts.get(id), ...action });
  if (parts.size === 0) {
    throw invalid(`The adapter ${quote(name)} needs actions, such as { actions: { greet: (args, context) => ... } }.`);
  }
  const actions = [...parts].map(([id, action]) => {
    const run = action.run ?? own.execute?.bind(own, id);
    if (run) return [id, { ...action, run }] as const;
    throw invalid(`The action ${quote(`${name}.${id}`)} must be a function, or an object with a run function.`);
  });
  return { name, ...(description !== undefined && { description }), actions: Object.fromEntries(actions) };
}

export const adapter = (definition: AdapterDefinition): Adapter<Action> => toAdapter(definition);

export const isAdapter = (value: unknown): boolean => isObject(value) && ("actions" in value || "descriptor" in value);

/** Brings the forms of the option `adapters` into the one that the rest of the code knows. */
export function toAdapters(given: Adapters = []): Adapter<Action>[] {
  if (Array.isArray(given)) return given.map(adapter);
  if (isAdapter(given)) return [adapter(given as AdapterDefinition)];
  const entries = given instanceof Map ? [...(given as Map<string, ByName>)] : Object.entries(given as Fields);
  return entries.map(([key, each]) => {
    const [, name, action] = /^([^.]+)\.(.+)$/.exec(key) ?? [];
    if (action) return toAdapter({ actions: { [action]: each as Run } }, name);
    return toAdapter(isAdapter(each) ? (each as AdapterDefinition) : { actions: each as Actions }, key);
  });
}
