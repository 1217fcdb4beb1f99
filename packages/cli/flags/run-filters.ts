import { type Command, InvalidArgumentError } from "commander";
import type { RunStatus } from "#troupe";
import { nonEmpty } from "./values.ts";

export interface RunFilterFlags {
  status?: RunStatus[];
  workflow?: string;
}

const STATUSES: RunStatus[] = ["running", "waiting", "paused", "done", "failed", "cancelled"];

function statuses(list: string, earlier: RunStatus[] = []): RunStatus[] {
  const named = list.split(",").map((name) => {
    const status = STATUSES.find((known) => known === name.trim());
    if (status) return status;
    throw new InvalidArgumentError(`It must be one of ${STATUSES.join(", ")}.`);
  });
  return [...earlier, ...named];
}

/** Adds the flags that pick runs. */
export function withRunFilters(command: Command): Command {
  return command
    .option("--status <list>", `only these, with commas between: ${STATUSES.join(", ")}`, statuses)
    .option("--workflow <name>", "only this workflow's, or this keyed executor's", nonEmpty);
}
