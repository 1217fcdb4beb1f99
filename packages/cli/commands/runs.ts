import { Option } from "commander";
import { casesFromRuns, type RunSummary, TroupeError } from "#troupe";
import type { Cli } from "../cli.ts";
import { writeWhole } from "../files.ts";
import { filterOf, type RunFilterFlags, withRunFilters } from "../flags/run-filters.ts";
import { count, nonEmpty } from "../flags/values.ts";
import { toJson } from "../print/json.ts";
import { counted, table, timeOf } from "../print/text.ts";

interface RunsFlags extends RunFilterFlags {
  actors?: boolean;
  limit?: number;
  after?: string;
  count?: boolean;
  cases?: string | true;
}

const rowOf = (run: RunSummary) => [run.id, run.workflow, run.status, timeOf(run.createdAt), timeOf(run.updatedAt)];

async function printCases({ store, output }: Cli, flags: RunsFlags): Promise<void> {
  const troupe = await store.openExisting();
  const found = troupe ? await casesFromRuns(troupe, { ...filterOf(flags), limit: flags.limit }) : [];
  // JSON would drop the input of a run that had none, and leave no case.
  const cases = found.map((each) => ({ ...each, input: each.input ?? null }));
  const lines = () => cases.map((each) => `${toJson(each, 0)}\n`).join("");
  if (typeof flags.cases !== "string") return output.result(cases, lines);
  // A mistyped tag must not empty a data set that is there.
  if (cases.length === 0)
    throw new TroupeError("INVALID_ARGUMENT", `No run matches, so ${flags.cases} is not written.`);
  await writeWhole(flags.cases, lines());
  output.result({ file: flags.cases, cases: cases.length }, () => `Wrote ${counted(cases.length, "case")}.`);
}

export function runs(cli: Cli): void {
  const cases = new Option("--cases [file]", "print them as a data set in JSON Lines, or write that to a file");
  withRunFilters(cli.command("runs"))
    .description("list runs, the newest first")
    .option("--actors", "list keyed actors instead")
    .option("--limit <count>", "list no more than this many", count)
    .option("--after <id>", "go on after this run, which was the last of the page before", nonEmpty)
    .option("--count", "only say how many there are")
    .addOption(cases.conflicts(["actors", "after", "count"]))
    .action(async (flags: RunsFlags) => {
      if (flags.cases !== undefined) return printCases(cli, flags);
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
