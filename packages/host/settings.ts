import { listOf, type OptionRules, type Provision } from "#core";
import { START_OPTIONS, type StartOptions } from "#runtime";
import {
  AGENT_RUN_OPTIONS,
  AGENT_SETTINGS,
  type AgentRunOptions,
  agentServices,
  type AgentSettings,
} from "./agents/settings.ts";
import {
  FLOW_RUN_OPTIONS,
  FLOW_SETTINGS,
  type FlowRunOptions,
  flowServices,
  type FlowSettings,
} from "./adapters/settings.ts";
import { HARDWARE_SETTINGS, hardwareServices, type HardwareSettings } from "./hardware/settings.ts";
import {
  MODEL_RUN_OPTIONS,
  MODEL_SETTINGS,
  type ModelRunOptions,
  modelServices,
  type ModelSettings,
} from "./models/settings.ts";
import {
  TEAM_RUN_OPTIONS,
  TEAM_SETTINGS,
  type TeamRunOptions,
  teamServices,
  type TeamSettings,
} from "../formats/teams/extension.ts";

/** What `open` tells the built-in actors on this node. */
export type Settings = ModelSettings & AgentSettings & FlowSettings & TeamSettings & HardwareSettings;

/** What `start` tells them for one run, on whichever node. It is stored, so it holds no secret. */
export type RunOptions = ModelRunOptions & AgentRunOptions & FlowRunOptions & TeamRunOptions;

export const SETTINGS: OptionRules<Settings> = {
  ...MODEL_SETTINGS,
  ...AGENT_SETTINGS,
  ...FLOW_SETTINGS,
  ...TEAM_SETTINGS,
  ...HARDWARE_SETTINGS,
};

/** Only an edge engine gives `deployment`, to the runs of its function calls, and only `leaveOption` gives `leave`. */
export const RUN_OPTIONS: OptionRules<RunOptions & { deployment: string; leave: string[] }> = {
  ...MODEL_RUN_OPTIONS,
  ...AGENT_RUN_OPTIONS,
  ...FLOW_RUN_OPTIONS,
  ...TEAM_RUN_OPTIONS,
  deployment: "string",
  leave: listOf("string"),
};

export const RUN_START_OPTIONS: OptionRules<StartOptions<RunOptions>> = { ...START_OPTIONS, options: RUN_OPTIONS };

export function servicesFor(settings: Settings): Provision[] {
  return [modelServices, agentServices, flowServices, teamServices, hardwareServices].flatMap((provisions) =>
    provisions(settings),
  );
}
