import type * as Compositions from "./api/run-composition.ts";

export type { CompositionRecorder } from "./api/recorder.ts";
export type { RunCompositionOptions } from "./api/run-composition.ts";

export const runComposition: typeof Compositions.runComposition = async (...args) =>
  (await import("./api/run-composition.ts")).runComposition(...args);
