export type { CompositionRecorder } from "./api/recorder.ts";
export { type CompositionStep, runComposition, type RunCompositionOptions } from "./api/run-composition.ts";
