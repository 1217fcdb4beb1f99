import type { AdapterRunOptions } from "#actors/adapters";
import { listOf, type OptionRules, type Provision } from "#core";
import { ADAPTER_RUN_OPTIONS, ADAPTER_SETTINGS, adapterServices, type AdapterSettings } from "./adapters/settings.ts";
import {
  AGENT_RUN_OPTIONS,
  AGENT_SETTINGS,
  type AgentRunOptions,
  agentServices,
  type AgentSettings,
} from "./agents/settings.ts";
import { HARDWARE_SETTINGS, hardwareServices, type HardwareSettings } from "./hardware/settings.ts";
import {
  MODEL_RUN_OPTIONS,
  MODEL_SETTINGS,
  type ModelRunOptions,
  modelServices,
  type ModelSettings,
} from "./models/settings.ts";

/** What `open` tells the built-in actors on this node. */
export type Settings = ModelSettings & AgentSettings & AdapterSettings & HardwareSettings;

/** What `start` tells them for one run, on whichever node. It is stored, so it holds no secret. */
export type RunOptions = ModelRunOptions & AgentRunOptions & AdapterRunOptions;

export const SETTINGS: OptionRules<Settings> = {
  ...MODEL_SETTINGS,
  ...AGENT_SETTINGS,
  ...ADAPTER_SETTINGS,
  ...HARDWARE_SETTINGS,
};

/** Only `permissionsOption` gives `leave`. */
export const RUN_OPTIONS: OptionRules<RunOptions & { leave: string[] }> = {
  ...MODEL_RUN_OPTIONS,
  ...AGENT_RUN_OPTIONS,
  ...ADAPTER_RUN_OPTIONS,
  leave: listOf("string"),
};

export function servicesFor(settings: Settings): Provision[] {
  return [modelServices, agentServices, adapterServices, hardwareServices].flatMap((provisions) =>
    provisions(settings),
  );
}
