import type { RunSummary } from "#troupe";
import type { Cli } from "../cli.ts";
import { filterOf, type RunFilterFlags, withRunFilters } from "../flags/run-filters.ts";
import { count, nonEmpty } from "../flags/values.ts";
import { table, timeOf } from "../print/text.ts";

interface RunsFlags extends RunFilterFlags {
  actors?: boolean;
  limit?: number;
  after?: string;
  count?: boolean;
}

const rowOf = (run: RunSummary) => [run.id, run.workflow, run.status, timeOf(run.createdAt), timeOf(run.updatedAt)];

export function runs(cli: Cli): void {
  withRunFilters(cli.command("runs"))
    .description("list runs, the newest first")
    .option("--actors", "list keyed actors instead")
    .option("--limit <count>", "list no more than this many", count)
    .option("--after <id>", "go on after this run, which was the last of the page before", nonEmpty)
    .option("--count", "only say how many there are")
    .action(async (flags: RunsFlags) => {
      const filter = { ...filterOf(flags), actors: flags.actors };
      const troupe = await cli.store.openExisting();
      if (flags.count) {
        const total = (await troupe?.count(filter)) ?? 0;
        return cli.output.result(total, () => String(total));
      }
      const found = (await troupe?.runs({ ...filter, limit: flags.limit, after: flags.after })) ?? [];
      const headings = ["ID", filter.actors ? "EXECUTOR" : "WORKFLOW", "STATUS", "STARTED", "UPDATED"];
      const none = filter.actors ? "No keyed actors." : "No runs.";
      cli.output.result(found, () => (found.length > 0 ? table([headings, ...found.map(rowOf)]) : none));
    });
}
