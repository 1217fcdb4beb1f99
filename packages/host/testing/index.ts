export * from "./models.ts";
export type { Replacements } from "./replacements.ts";
export { replay } from "./replay.ts";
export { type CrashPoint, Simulation, type SimulationOptions } from "./simulation.ts";
