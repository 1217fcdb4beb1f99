import { resolve } from "node:path";
import { type AdapterRunOptions, type Adapters, nodeWorkspace, toAdapters, userAdapters } from "#actors/adapters";
import { type OptionRules, provide, type Provision } from "#core";
import type { MemoryOptions } from "../../formats/flows/read/format.ts";

export interface FlowSettings {
  /** Your own adapters, for the flows that this node makes from a run's stored source. */
  adapters?: Adapters;
  /** Every run's workspace must be inside this folder. It is the workspace of those that name none. */
  workspace?: string;
}

export interface FlowRunOptions extends AdapterRunOptions, MemoryOptions {}

export const FLOW_SETTINGS: OptionRules<FlowSettings> = { adapters: ["object", "list"], workspace: "string" };

export const FLOW_RUN_OPTIONS: OptionRules<FlowRunOptions> = {
  workspace: "string",
  defaultWorkspace: "string",
  yes: "boolean",
  yesWithdrawn: "boolean",
  stage: "boolean",
  memory: ["string", "object"],
};

export function flowServices({ adapters, workspace }: FlowSettings): Provision[] {
  return [provide(userAdapters, toAdapters(adapters)), provide(nodeWorkspace, workspace && resolve(workspace))];
}
