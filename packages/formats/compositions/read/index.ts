export type { Host } from "../run/steps.ts";
export { compileAlone, type CompositionOptions, compositions } from "./format.ts";
export { asJson } from "../jobs/index.ts";
export type { LeafStep } from "./shapes.ts";
