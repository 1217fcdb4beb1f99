import { Option } from "commander";
import type { Feature } from "#cli";
import type { CompositionLoadOptions } from "./extension.ts";

export const compositions: Feature<CompositionLoadOptions, CompositionLoadOptions> = {
  load: [
    new Option("--composition <name>", "which of a pack's compositions (default: its entry state's, or its only one)"),
  ],
  loadOptions: ({ composition }) => ({ composition }),
};
