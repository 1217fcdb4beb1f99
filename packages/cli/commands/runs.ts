import { InvalidArgumentError } from "commander";
import type { RunFilter, RunStatus, RunSummary } from "#troupe";
import type { Cli } from "../cli.ts";
import { table, timeOf } from "../print/text.ts";

const STATUSES: RunStatus[] = ["running", "waiting", "paused", "done", "failed", "cancelled"];
const HEADINGS = ["ID", "WORKFLOW", "STATUS", "STARTED", "UPDATED"];

function statuses(list: string, earlier: RunStatus[] = []): RunStatus[] {
  const named = list.split(",").map((name) => {
    const status = STATUSES.find((known) => known === name.trim());
    if (status) return status;
    throw new InvalidArgumentError(`It must be one of ${STATUSES.join(", ")}.`);
  });
  return [...earlier, ...named];
}

const rowOf = (run: RunSummary) => [run.id, run.workflow, run.status, timeOf(run.createdAt), timeOf(run.updatedAt)];

export function runs(cli: Cli): void {
  cli
    .command("runs")
    .description("list runs, the newest first")
    .option("--status <list>", `only these, with commas between: ${STATUSES.join(", ")}`, statuses)
    .option("--workflow <name>", "only this workflow's")
    .action(async (filter: RunFilter) => {
      const found = (await (await cli.store.openExisting())?.runs(filter)) ?? [];
      cli.output.result(found, () => (found.length > 0 ? table([HEADINGS, ...found.map(rowOf)]) : "No runs."));
    });
}
