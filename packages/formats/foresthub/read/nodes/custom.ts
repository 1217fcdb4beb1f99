import { isObject, messageOf, quote } from "#core";
import { isMapping } from "#formats/common";
import { MissingFieldError } from "../../api/missing-field.ts";
import { type CustomNode, type CustomNodeType, exitTo, offersOf, partOf, runCustomAction } from "../../run/index.ts";
import type { Behaviour, ForestHubNodeBuilder, Wiring } from "./node-type.ts";

/** An editor's draft holds "" where nothing has been chosen yet. */
export const isBlank = (value: unknown): boolean =>
  value === undefined || value === null || value === "" || (isMapping(value) && value.srcId === "");

function viewOf(node: ForestHubNodeBuilder, given: Record<string, unknown>): CustomNode {
  return {
    id: node.id,
    arguments: given,
    edges: Array.from(node.edges.keys(), ({ port, to, description }) => ({ port, to, description })),
    required<T>(field: string) {
      if (!Object.hasOwn(given, field) || isBlank(given[field])) throw new MissingFieldError(node.id, field);
      return given[field] as T;
    },
    next: (port = "ctrl") => node.edgesOn(port)[0]?.to ?? "",
  };
}

function behaviourOf(made: ReturnType<CustomNodeType>, node: ForestHubNodeBuilder): (Wiring & Behaviour) | undefined {
  if (!isObject(made) || !("execute" in made || "wait" in made || "tools" in made)) {
    throw new TypeError("Its type must give an object with execute, wait or tools.");
  }
  const [offers, edges, part] = [offersOf(made), [...node.edges.keys()], partOf(node.id, made)];
  if (part) node.build.program.parts.push(part);
  for (const [slot, type] of Object.entries(made.slots ?? {})) node.output({ active: true, mode: "emit" }, type, slot);

  const common = { callable: offers.length > 0, tools: () => offers };
  if ("execute" in made) {
    const branching = made.wiring === "branching";
    return { ...common, role: "action", ports: "any", branching, run: (frame) => runCustomAction(frame, made, edges) };
  }
  if (!("wait" in made)) return { ...common, role: "tool" };
  return {
    ...common,
    role: "trigger",
    pure: true,
    run(frame, event) {
      frame.apply(event?.changes ?? []);
      return event?.to === undefined ? node.target : exitTo(edges, event.to);
    },
  };
}

/** What a custom node is follows from what its type gives. */
export function buildCustom(type: CustomNodeType, given: Record<string, unknown>, node: ForestHubNodeBuilder) {
  try {
    return behaviourOf(type(viewOf(node, given)), node);
  } catch (error) {
    if (error instanceof MissingFieldError) return node.lacks(error.field);
    return node.location.error(`Node ${quote(node.id)} cannot be built. ${messageOf(error)}`);
  }
}
