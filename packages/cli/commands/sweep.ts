import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { InvalidArgumentError, Option } from "commander";
import { modelJudge, sweep as runSweep, type SweepOptions, type Tags, TroupeError } from "#troupe";
import { withImports } from "#troupe/internal";
import type { Cli } from "../cli.ts";
import { permissionsOf, runOptionsOf } from "../features/index.ts";
import { withoutRunsModel } from "../features/models.ts";
import { writeWhole } from "../files.ts";
import { budgetOf } from "../flags/budget.ts";
import { readPairs, readParams } from "../flags/json.ts";
import { tags } from "../flags/run-filters.ts";
import { count, nonEmpty, repeated } from "../flags/values.ts";
import { atFlag, type ForkingFlags, prepareForks, withForkingFlags } from "../forking.ts";
import { interruption } from "../interruption.ts";
import type { Output } from "../print/output.ts";
import { sweepCsv, sweepTable } from "../print/sweep.ts";
import { counted } from "../print/text.ts";
import { filesOrDefault, loadWorkflow, sourceOf } from "../source.ts";
import { conclude } from "../sweep-ending.ts";

interface SweepFlags extends Omit<ForkingFlags, "at"> {
  at?: number;
  cases?: string;
  vary?: string[];
  repeat?: number;
  score?: string;
  judge?: string;
  judgeModel?: string;
  minScore?: number;
  retry?: boolean;
  tag?: Tags;
  concurrency?: number;
  csv?: string | true;
}

type Progress = Parameters<NonNullable<SweepOptions["onProgress"]>>[0];

const BAR = 24;

const refusal = (message: string) => new TroupeError("INVALID_ARGUMENT", message);

function showProgress(output: Output, noun: string, { id, total, settled }: Progress): void {
  if (settled === 0) output.note(`Sweep ${id}: ${counted(total, noun)}`);
  const filled = Math.floor((BAR * settled) / total);
  if (process.stderr.isTTY) output.status(`${"█".repeat(filled)}${"░".repeat(BAR - filled)} ${settled}/${total}`);
}

/** Edited code makes it another sweep. */
function digestOf(files: string[]): string {
  return withImports(files)
    .reduce((hash, file) => hash.update(readFileSync(file)), createHash("sha256"))
    .digest("hex");
}

async function ofRun(cli: Cli, [id, ...files]: string[], { at, ...given }: SweepFlags) {
  if (id === undefined || at === undefined)
    throw refusal("Give a run's id and --at SEQ, or a workflow's file and --cases FILE.");
  return { subject: id, ...(await prepareForks(cli, "sweep", id, files, { ...given, at })) };
}

async function overCases({ store }: Cli, named: string[], flags: SweepFlags) {
  const { id, cases, detach, allowActors: actors, allowDevices: devices } = flags;
  const files = filesOrDefault(named);
  const params = await readParams(flags.params);
  const workflow = await loadWorkflow(files, flags);
  const options = {
    ...{ id, cases, params, actors, devices, detach },
    options: { ...runOptionsOf(flags), ...permissionsOf(flags) },
    budget: budgetOf(flags),
    source: sourceOf(files, flags),
  };
  const troupe = await store.open(store.onNats ? withoutRunsModel(flags, options.source.flags) : flags);
  const host = async () => store.onNats && !detach && troupe.host(workflow);
  return { subject: workflow, troupe, flags, options, host };
}

function scorerOf({ score, judge, judgeModel }: SweepFlags): SweepOptions["score"] {
  if (judge !== undefined) return modelJudge({ criteria: judge, model: judgeModel });
  if (judgeModel !== undefined) throw refusal("--judge-model needs --judge.");
  return score;
}

async function explore(cli: Cli, operands: string[], given: SweepFlags): Promise<void> {
  const { output } = cli;
  const { repeat, retry, concurrency, csv, detach, minScore, tag } = given;
  const [prepare, noun] = given.cases === undefined ? [ofRun, "fork"] : [overCases, "run"];
  const score = scorerOf(given);
  const vary = (await readPairs(given.vary, "--vary")) as SweepOptions["vary"];
  const { subject, troupe, flags, options, host } = await prepare(cli, operands, given);
  const stop = new AbortController();
  const interrupted = interruption().then((exitCode) => (stop.abort(), exitCode));
  await host();

  let [resumed, isStored] = [0, false];
  const onProgress = (progress: Progress) => {
    showProgress(output, noun, progress);
    [resumed, isStored] = [progress.resumed, true];
  };
  const salt = digestOf([...options.source.files, flags.tools ?? [], flags.adapters ?? []].flat());
  const own = { vary, repeat, score, retry, tags: tag, concurrency, salt, onProgress, signal: stop.signal };
  const sweeping = runSweep(troupe, subject, { ...options, ...own });
  const report = await Promise.race([interrupted, sweeping]).catch((error: unknown) => {
    if (stop.signal.aborted) return interrupted;
    throw error;
  });
  if (typeof report === "number") {
    cli.exitCode = report;
    output.note(`Stopping. The ${noun}s are stored, and the same command resumes the sweep.`);
    // It has yet to store that it has stopped, and the store is closed next.
    if (isStored) await sweeping.catch(() => undefined);
    return;
  }
  if (detach) return output.result(report, () => report.id);

  if (resumed > 0)
    output.note(`${counted(resumed, noun)} came from an earlier run of this sweep. To start afresh, give a new --id.`);
  conclude(cli, report, minScore);
  output.result(report, () => (csv === true ? sweepCsv(report) : sweepTable(report)));
  // With the mark, a spreadsheet reads it as UTF-8.
  if (typeof csv === "string") await writeWhole(csv, `\uFEFF${sweepCsv(report)}`);
}

function decimal(text: string): number {
  if (/^-?\d*\.?\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a number, such as 0.85.");
}

export function sweep(cli: Cli): void {
  const cases = new Option("--cases <file>", "run each variant on each case of this JSON Lines, JSON or CSV file");
  const judge = new Option("--judge <criteria>", "have a model score each output by these criteria");
  const minScore = new Option("--min-score <score>", "exit with 1 if a variant's mean score is below this");
  withForkingFlags(cli.command("sweep"), atFlag())
    .description("try each combination of settings, on forks of a run or on a data set, and rank the results")
    .argument("[id|file...]", "a run's id, and any new code to go on with; or with --cases, a workflow's files")
    .addOption(cases.argParser(nonEmpty).conflicts(["at", "set"]))
    .option("--vary <param=json>", "a setting and a JSON array of its values, or @file; repeatable", repeated)
    .option("--repeat <count>", "runs for each combination and case (default: 1)", count)
    .option("--score <module>", "a module whose default export gives a result's score; higher is better")
    .addOption(judge.argParser(nonEmpty).conflicts("score"))
    .option("--judge-model <name>", "the model for --judge (default: that of --model)", nonEmpty)
    .addOption(minScore.argParser(decimal).conflicts("detach"))
    .option("--retry", "have the runs that failed the last time go on from what failed")
    .option("--tag <name=value>", "a tag for each of its runs; repeat it for more", tags)
    .option("--concurrency <count>", "how many runs are under way at once (default: 32)", count)
    .option("--id <id>", "the sweep's id (default: one that follows from the command, so that it resumes)")
    .option("--csv [file]", "print the table as CSV, or also write that to a file")
    .action((operands: string[], flags: SweepFlags) => explore(cli, operands, flags));
}
