import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { sweep as runSweep, type SweepOptions, type SweepReport } from "#troupe";
import { withImports } from "#troupe/internal";
import type { Cli } from "../cli.ts";
import { EXIT } from "../exit-codes.ts";
import { writeWhole } from "../files.ts";
import { readPairs } from "../flags/json.ts";
import { count, repeated } from "../flags/values.ts";
import { type ForkingFlags, prepareForks, withForkingFlags } from "../forking.ts";
import { interruption } from "../interruption.ts";
import type { Output } from "../print/output.ts";
import { sweepCsv, sweepTable } from "../print/sweep.ts";
import { counted } from "../print/text.ts";

interface SweepFlags extends ForkingFlags {
  vary?: string[];
  repeat?: number;
  score?: string;
  concurrency?: number;
  csv?: string | true;
}

type Progress = Parameters<NonNullable<SweepOptions["onProgress"]>>[0];

const BAR = 24;

function showProgress(output: Output, { id, total, settled }: Progress): void {
  if (settled === 0) output.note(`Sweep ${id}: ${counted(total, "fork")}`);
  const filled = Math.floor((BAR * settled) / total);
  if (process.stderr.isTTY) output.status(`${"█".repeat(filled)}${"░".repeat(BAR - filled)} ${settled}/${total}`);
}

/** Edited code makes it another sweep. */
function digestOf(files: string[]): string {
  return withImports(files)
    .reduce((hash, file) => hash.update(readFileSync(file)), createHash("sha256"))
    .digest("hex");
}

function conclude(cli: Cli, { variants }: SweepReport): void {
  const runs = variants.flatMap((variant) => variant.runs);
  const failed = runs.filter(({ error }) => error !== undefined);
  const pending = runs.filter(({ status, error }) => status !== "done" && error === undefined);
  for (const { id, error } of failed.slice(0, 5)) cli.output.note(`${id}: ${error}`);
  if (failed.length > 5) cli.output.note(`and ${counted(failed.length - 5, "more failure")}`);
  if (pending[0])
    cli.output.note(
      `${counted(pending.length, "fork")} paused or waiting. See ${cli.store.commandLine("show", pending[0].id)}, then give this command again.`,
    );
  cli.exitCode = failed.length > 0 ? EXIT.failed : pending.length > 0 ? EXIT.unfinished : EXIT.done;
}

async function explore(cli: Cli, id: string, files: string[], given: SweepFlags): Promise<void> {
  const { output } = cli;
  const { repeat, score, concurrency, csv, detach } = given;
  const vary = ((await readPairs(given.vary, "--vary")) ?? {}) as SweepOptions["vary"];
  const { troupe, flags, options, host } = await prepareForks(cli, "sweep", id, files, given);
  const interrupted = interruption();
  await host();

  let resumed = 0;
  const onProgress = (progress: Progress) => (showProgress(output, progress), ({ resumed } = progress));
  const salt = digestOf([...options.source.files, flags.tools ?? [], flags.adapters ?? []].flat());
  const sweeping = runSweep(troupe, id, { ...options, vary, repeat, score, concurrency, salt, onProgress });
  const report = await Promise.race([sweeping, interrupted]);
  if (typeof report === "number") {
    cli.exitCode = report;
    return output.note("Stopping. The forks are stored, and the same command resumes the sweep.");
  }
  if (detach) return output.result(report, () => report.id);

  if (resumed > 0)
    output.note(
      `${counted(resumed, "fork")} came from an earlier run of this sweep. To start afresh, give a new --id.`,
    );
  conclude(cli, report);
  output.result(report, () => (csv === true ? sweepCsv(report) : sweepTable(report)));
  // With the mark, a spreadsheet reads it as UTF-8.
  if (typeof csv === "string") await writeWhole(csv, `\uFEFF${sweepCsv(report)}`);
}

export function sweep(cli: Cli): void {
  withForkingFlags(cli.command("sweep"))
    .description("fork a run for each combination of settings, and rank the results")
    .option("--vary <param=json>", "a setting and a JSON array of its values, or @file; repeatable", repeated)
    .option("--repeat <count>", "forks for each combination (default: 1)", count)
    .option("--score <module>", "a module whose default export gives a result's score; higher is better")
    .option("--concurrency <count>", "how many forks are under way at once (default: 32)", count)
    .option("--id <id>", "the sweep's id (default: one that follows from the command, so that it resumes)")
    .option("--csv [file]", "print the table as CSV, or also write that to a file")
    .action((id: string, files: string[], flags: SweepFlags) => explore(cli, id, files, flags));
}
