import { ignoring } from "#core";
import type { NodeInfo, Run, RunResult } from "#runtime";

/** Gives nothing if there is no such run. */
export const statusIfAny = (run: Run): Promise<RunResult | undefined> => run.status().catch(ignoring("UNKNOWN_RUN"));

/** Whether the node has some version of the workflow or keyed executor of this name. */
export const hosts = ({ workflows }: NodeInfo, name: string): boolean => workflows.some((each) => each.name === name);
