export * from "./models.ts";
export { replay } from "./replay.ts";
export { Simulation, type SimulationOptions } from "./simulation.ts";
