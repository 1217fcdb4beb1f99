import type { Workflow } from "#core";
import * as testing from "#host/testing";
import type { ReplayReport, Run } from "#runtime";
import { host } from "./extensions.ts";
import type { OpenOptions, RunOptions, Settings } from "./options.ts";

export { scriptedModel } from "#host/testing";
export type { Script, ScriptedModel } from "#host/testing";
export type Simulation<Out = unknown> = testing.Simulation<Out>;
export type SimulationOptions = testing.SimulationOptions & Settings & { options?: RunOptions };

/** Runs a workflow in memory on a virtual clock, with any of its executors or steps replaced, and crashes where asked. */
export function simulate<In, Out>(
  workflow: Workflow<In, Out>,
  input: NoInfer<In>,
  options: SimulationOptions = {},
): Simulation<Out> {
  return new testing.Simulation(host, workflow, input, options);
}

/**
 * Runs today's code against a recorded run, with no outside effect, and reports the first divergence. `recorded` is a
 * run's handle, or an exported run as a path or bytes. A run of data files needs no `workflow`. `settings` are those of
 * the node that replays an export, such as its `tools`.
 */
export const replay: (
  recorded: Run | string | URL | Uint8Array,
  workflow?: Workflow,
  settings?: Omit<OpenOptions, "data" | "nats">,
) => Promise<ReplayReport> = testing.replay.bind(undefined, host);
