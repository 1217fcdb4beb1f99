import { resolve } from "node:path";
import { type AdapterRunOptions, type Adapters, nodeWorkspace, toAdapters, userAdapters } from "#actors/adapters";
import { type OptionRules, provide, type Provision } from "#core";

export interface AdapterSettings {
  /** Your own adapters, for the workflows that this node makes from a run's stored source. */
  adapters?: Adapters;
  /** Every run's workspace must be inside this folder. It is the workspace of those that name none. */
  workspace?: string;
}

export const ADAPTER_SETTINGS: OptionRules<AdapterSettings> = { adapters: ["object", "list"], workspace: "string" };

export const ADAPTER_RUN_OPTIONS: OptionRules<AdapterRunOptions> = {
  workspace: "string",
  defaultWorkspace: "string",
  yes: "boolean",
  yesWithdrawn: "boolean",
  stage: "boolean",
};

export function adapterServices({ adapters, workspace }: AdapterSettings): Provision[] {
  return [provide(userAdapters, toAdapters(adapters)), provide(nodeWorkspace, workspace && resolve(workspace))];
}
