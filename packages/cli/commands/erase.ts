import { type EraseReport, shrinkStore, type Tags, TroupeError, wipeStore } from "#troupe";
import { quote } from "#troupe/internal";
import type { Cli } from "../cli.ts";
import { tags as readTag } from "../flags/run-filters.ts";
import { counted, printable } from "../print/text.ts";

interface EraseFlags {
  tag?: Tags;
  dryRun?: boolean;
}

function describe({ erased }: EraseReport, dryRun: boolean): string {
  const total = `${dryRun ? "Would erase" : "Erased"} ${counted(erased.length, "run")}.`;
  return [...(dryRun ? erased.map(printable) : []), total].join("\n");
}

async function eraseRuns(
  { output, store }: Cli,
  ids: string[],
  { tag: tags, dryRun = false }: EraseFlags,
): Promise<void> {
  if (ids.length === 0 && !tags)
    throw new TroupeError("INVALID_ARGUMENT", "Give the id of a run, or --tag NAME=VALUE.");
  const report = (await (await store.openExisting())?.erase({ ids, tags, dryRun })) ?? { erased: [] };
  // A mistyped id must not pass for one that has been erased.
  const erased = new Set(report.erased);
  const unknown = ids.filter((id) => !erased.has(id));
  if (store.onNats && erased.size > 0 && !dryRun && !output.json)
    output.note("The NATS servers may keep some of the bytes on their disks until you run troupe wipe.");
  if (unknown.length === 0) return output.result(report, () => describe(report, dryRun));
  const rest = erased.size > 0 && !dryRun ? ` ${describe(report, dryRun)}` : "";
  throw new TroupeError("UNKNOWN_RUN", `There is no run ${unknown.map(quote).join(" or ")}.${rest}`);
}

async function shrinkFile({ output, store }: Cli): Promise<void> {
  if (store.onNats) throw new TroupeError("INVALID_ARGUMENT", "Only an embedded store has a file to shrink.");
  const report = await shrinkStore(store.folder);
  const size = (bytes: number) => `${(bytes / 2 ** 20).toFixed(1)} MiB`;
  output.result(report, () => `The store's file had ${size(report.before)}, and now has ${size(report.after)}.`);
}

async function wipeStreams({ output, store }: Cli, file: string, { resume }: { resume?: boolean }): Promise<void> {
  const { runs } = await wipeStore(file, { ...store.options, resume });
  output.result(
    { runs },
    () => `The streams are new. They hold ${counted(runs, "run")}, actors included, and nothing that was removed.`,
  );
}

export function erase(cli: Cli): void {
  cli
    .command("erase")
    .description("remove runs and keyed actors, ended or not, with all that they stored")
    .argument("[ids...]", "of runs, or of actors, as in actor:EXECUTOR/KEY")
    .option("--tag <name=value>", "all that have this tag; repeat it for those that have several", readTag)
    .option("--dry-run", "list what would go, and change nothing")
    .action((ids: string[], flags: EraseFlags) => eraseRuns(cli, ids, flags));

  cli
    .command("shrink")
    .description("give an embedded store's free space back to the disk, while no process uses it")
    .action(() => shrinkFile(cli));

  cli
    .command("wipe")
    .description("have NATS servers drop erased and pruned bytes now, while no process uses the store")
    .argument("<file>", "where a backup of the store lies meanwhile")
    .option("--resume", "go on from that file, after a wipe that was cut short")
    .action((file: string, flags: { resume?: boolean }) => wipeStreams(cli, file, flags));
}
