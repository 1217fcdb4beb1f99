import type { OptionRules } from "#core";
import type { Problem } from "#formats/common";
import { ADAPTER_SETTINGS, type AdapterSettings } from "./adapters/settings.ts";
import type { AgentSettings } from "./agents/settings.ts";

/** `adapters` and `tools` are those that the nodes will have. A file that cannot do without another is refused. */
export interface LoadOptions extends Pick<AdapterSettings, "adapters">, Pick<AgentSettings, "tools"> {
  /** Hears of what is doubtful in a data file but does not stop it. */
  onWarning?: (warning: Problem) => void;
  /** The manifest that a file's use of devices is checked against: its path, or the data itself. */
  devices?: unknown;
}

export const LOAD_OPTIONS: OptionRules<LoadOptions> = {
  onWarning: "function",
  adapters: ADAPTER_SETTINGS.adapters,
  tools: "object",
  devices: "any",
};
