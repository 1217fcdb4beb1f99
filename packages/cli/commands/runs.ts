import type { RunSummary } from "#troupe";
import type { Cli } from "../cli.ts";
import { type RunFilterFlags, withRunFilters } from "../flags/run-filters.ts";
import { table, timeOf } from "../print/text.ts";

const rowOf = (run: RunSummary) => [run.id, run.workflow, run.status, timeOf(run.createdAt), timeOf(run.updatedAt)];

export function runs(cli: Cli): void {
  withRunFilters(cli.command("runs"))
    .description("list runs, the newest first")
    .option("--actors", "list keyed actors instead")
    .action(async (filter: RunFilterFlags & { actors?: boolean }) => {
      const found = (await (await cli.store.openExisting())?.runs(filter)) ?? [];
      const headings = ["ID", filter.actors ? "EXECUTOR" : "WORKFLOW", "STATUS", "STARTED", "UPDATED"];
      const none = filter.actors ? "No keyed actors." : "No runs.";
      cli.output.result(found, () => (found.length > 0 ? table([headings, ...found.map(rowOf)]) : none));
    });
}
