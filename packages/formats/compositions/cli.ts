import { Option } from "commander";
import { loadTools } from "#troupe";
import type { Feature } from "../../cli/features/feature.ts";

export interface CompositionFlags {
  composition?: string;
  tools?: string;
}

export const compositions: Feature<CompositionFlags> = {
  load: [
    new Option("--composition <name>", "which of a pack's compositions (default: its entry state's, or its only one)"),
  ],
  loadOptions: async ({ composition, tools }) => ({
    composition,
    tools: tools === undefined ? undefined : await loadTools(tools),
  }),
};
