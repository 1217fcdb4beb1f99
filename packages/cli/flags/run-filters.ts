import { type Command, InvalidArgumentError } from "commander";
import type { RunStatus, Tags } from "#troupe";
import { RUN_STATUSES as STATUSES } from "#troupe/internal";
import { nonEmpty } from "./values.ts";

export interface RunFilterFlags {
  status?: RunStatus[];
  workflow?: string;
  tag?: Tags;
}

/** The same as the library's options, whose name for the tags is a plural. */
export const filterOf = ({ status, workflow, tag }: RunFilterFlags) => ({ status, workflow, tags: tag });

function statuses(list: string, earlier: RunStatus[] = []): RunStatus[] {
  const named = list.split(",").map((name) => {
    const status = STATUSES.find((known) => known === name.trim());
    if (status) return status;
    throw new InvalidArgumentError(`It must be one of ${STATUSES.join(", ")}.`);
  });
  return [...earlier, ...named];
}

export function tags(pair: string, earlier: Tags = {}): Tags {
  const [name = "", value] = pair.split(/=(.*)/s);
  if (value === undefined) throw new InvalidArgumentError("It must be NAME=VALUE.");
  if (Object.hasOwn(earlier, name)) throw new InvalidArgumentError("A run has only one value for each tag.");
  return { ...earlier, [name]: value };
}

/** Adds the flags that pick runs. */
export function withRunFilters(command: Command): Command {
  return command
    .option("--status <list>", `only these, with commas between: ${STATUSES.join(", ")}`, statuses)
    .option("--workflow <name>", "only this workflow's, or this keyed executor's", nonEmpty)
    .option("--tag <name=value>", "only those with this tag; repeat it for more", tags);
}
