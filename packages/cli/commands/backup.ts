import { stat } from "node:fs/promises";
import { type BackupReport, TroupeError } from "#troupe";
import { checkBackup } from "#troupe/internal";
import type { Cli } from "../cli.ts";
import { interruption } from "../interruption.ts";
import { counted, printable } from "../print/text.ts";

const contentsOf = ({ runs }: BackupReport) =>
  runs === 1 ? "1 run or actor" : `${runs.toLocaleString("en")} runs and actors`;

async function backUp(cli: Cli, file: string): Promise<void> {
  const { output, store } = cli;
  if (file === "-")
    throw new TroupeError("INVALID_ARGUMENT", "A backup is written to a file, and not to standard output.");
  const troupe = await store.openExisting();
  if (!troupe)
    throw new TroupeError("INVALID_ARGUMENT", `There is nothing to back up: ${store.folder} holds no store.`);

  const writing = troupe.backup(file);
  const ending = await Promise.race([writing, interruption()]);
  if (typeof ending === "number") {
    // The backup then fails, and removes what it has written.
    await Promise.allSettled([store.close(), writing]);
    cli.exitCode = ending;
    return;
  }
  output.result({ file, ...ending }, () =>
    printable(`Wrote ${contentsOf(ending)} to ${file}: ${counted(ending.bytes, "byte")}.`),
  );
}

async function restore({ output, store }: Cli, file: string): Promise<void> {
  // Opening would create the store, even for a bad file. A pipe can be read only once.
  const found = await stat(file).catch(() => undefined);
  const isPipe = file === "-" || (found !== undefined && !found.isFile() && !found.isDirectory());
  if (!isPipe) await checkBackup(file);
  const report = await (await store.open()).restore(file === "-" ? process.stdin : file);
  output.note("Unfinished runs go on when a node hosts their workflows.");
  output.result(
    { file, ...report },
    () => `Restored ${contentsOf(report)}, as of ${new Date(report.takenAt).toISOString()}.`,
  );
}

export function backupCommands(cli: Cli): void {
  cli
    .command("backup")
    .description("write a consistent copy of the whole store to one file, while it works")
    .argument("<file>", "the file to write")
    .action((file: string) => backUp(cli, file));
  cli
    .command("restore")
    .description("fill an empty store, embedded or on NATS, from a backup")
    .argument("<file>", "a file that backup wrote, or - for standard input")
    .action((file: string) => restore(cli, file));
}
