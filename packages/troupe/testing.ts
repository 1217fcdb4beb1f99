import type { Workflow } from "#core";
import { Simulation, type SimulationOptions } from "../host/testing/simulation.ts";

export * from "../host/testing/models.ts";
export * from "../host/testing/replay.ts";
export type { Replacements } from "../host/testing/replacements.ts";
export type { CrashPoint, Simulation, SimulationOptions } from "../host/testing/simulation.ts";

/** Runs a workflow in memory on a virtual clock, with any of its executors or steps replaced, and crashes where asked. */
export function simulate<In, Out>(
  workflow: Workflow<In, Out>,
  input: NoInfer<In>,
  options: SimulationOptions = {},
): Simulation<Out> {
  return new Simulation(workflow, input, options);
}
