import { z } from "zod";
import { quote, suggest } from "#core";
import type { nodeFrame } from "../shapes/workflow.ts";
import { buildCustom, isBlank } from "./custom.ts";
import * as devices from "./devices.ts";
import * as logic from "./logic.ts";
import type { Behaviour, ForestHubNodeBuilder, ForestHubNodeType, Wiring } from "./node-type.ts";
import * as services from "./services.ts";
import * as triggers from "./triggers.ts";

export const NODE_TYPES: Record<string, ForestHubNodeType> = { ...triggers, ...logic, ...devices, ...services };

/** Gives nothing if not even its wiring is known. A custom type takes the place of a built-in one of its name. */
export function buildNode({ type, arguments: given }: z.infer<typeof nodeFrame>, node: ForestHubNodeBuilder) {
  const { nodes: custom = {} } = node.build.program.environment;
  if (Object.hasOwn(custom, type) && custom[type]) return buildCustom(custom[type], given, node);
  const known = Object.hasOwn(NODE_TYPES, type) ? NODE_TYPES[type] : undefined;
  if (!known) {
    const suggestion = suggest(type, [...Object.keys(NODE_TYPES), ...Object.keys(custom)]);
    return node.location.at("type").error(`Node ${quote(node.id)} has the unknown type ${quote(type)}.`, suggestion);
  }

  const fields = Object.entries<z.ZodType>(known.args.shape);
  const absent = fields.filter(([field, shape]) => isBlank(given[field]) && !shape.safeParse(undefined).success);
  for (const [field] of absent) node.lacks(field);
  const rest = z.object(Object.fromEntries(fields.filter((field) => !absent.includes(field))));
  const args = node.argument().parse(absent.length > 0 ? rest : known.args, given);
  const { role, ports, branching, callable } = known;
  const built: Wiring & Behaviour = { role, ports, branching, callable };
  return { ...built, ...(args && absent.length === 0 && known.build(args, node)) };
}
