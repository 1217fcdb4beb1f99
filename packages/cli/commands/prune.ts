import { InvalidArgumentError, Option } from "commander";
import { parseDuration } from "#io";
import type { PruneReport } from "#troupe";
import { DEFAULT_PRUNE_DAYS } from "#troupe/internal";
import type { Cli } from "../cli.ts";
import { filterOf, type RunFilterFlags, withRunFilters } from "../flags/run-filters.ts";
import { counted, table } from "../print/text.ts";

interface PruneFlags extends RunFilterFlags {
  olderThan?: number;
  all?: boolean;
  dryRun?: boolean;
}

function age(text: string): number {
  const ms = parseDuration(text);
  if (ms !== undefined) return ms;
  throw new InvalidArgumentError("It must be a number and one of ms, s, m, h, d, w, as in 30d.");
}

/** A dry run names each run. A real one names only those that it had to leave. */
function describe({ removed, trimmed, kept }: PruneReport, dryRun: boolean): string {
  const planned = [...removed.map((id) => ["remove", id]), ...trimmed.map((id) => ["trim", id])];
  const rows = [...(dryRun ? planned : []), ...kept.map(({ id, reason }) => [dryRun ? "keep" : "kept", id, reason])];
  const [ended, unfinished] = [counted(removed.length, "ended run"), counted(trimmed.length, "unfinished run")];
  const total = dryRun
    ? `Would remove ${ended}, and trim the history of ${unfinished}.`
    : `Removed ${ended}, and trimmed the history of ${unfinished}.`;
  return rows.length > 0 ? `${table(rows)}\n${total}` : total;
}

async function pruneRuns({ output, store }: Cli, flags: PruneFlags): Promise<void> {
  const { olderThan, status, workflow, tag, all, dryRun = false } = flags;
  const unfiltered = !all && (olderThan ?? status ?? workflow ?? tag) === undefined;
  const olderThanMs = all ? 0 : olderThan;
  const troupe = await store.openExisting();
  const report = (await troupe?.prune({ ...filterOf(flags), olderThanMs, dryRun })) ?? {
    removed: [],
    trimmed: [],
    kept: [],
  };
  const hint = unfiltered
    ? `\nThis covers runs older than ${DEFAULT_PRUNE_DAYS}d. For others, use --older-than or --all.`
    : "";
  output.result(report, () => describe(report, dryRun) + hint);
}

export function prune(cli: Cli): void {
  withRunFilters(cli.command("prune"))
    .description("remove ended runs, and the old history of the others")
    .option("--older-than <age>", "only runs that have not changed for this long, such as 30d or 12h", age)
    .addOption(new Option("--all", "every run").conflicts(["olderThan", "status", "workflow", "tag"]))
    .option("--dry-run", "list what would go, and change nothing")
    .action((flags: PruneFlags) => pruneRuns(cli, flags));
}
