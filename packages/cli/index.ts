// What an extension needs to add to the command line.
export { EXIT } from "./exit-codes.ts";
export type { Feature, NodePlan } from "./features/feature.ts";
export { absolute, nonEmpty, repeated } from "./flags/values.ts";
export { clip, counted } from "./print/text.ts";
