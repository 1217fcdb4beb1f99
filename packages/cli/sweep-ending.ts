import type { SweepReport } from "#troupe";
import type { Cli } from "./cli.ts";
import { EXIT } from "./exit-codes.ts";
import { nameOfVariant } from "./print/sweep.ts";
import { counted, figure } from "./print/text.ts";

const MOST_FAILURES = 5;

/** Every variant has to reach it, or else an old prompt that passes would cover for a new one that does not. */
function reaches({ output }: Cli, { variants }: SweepReport, minScore: number): boolean {
  if (variants.every(({ score }) => !score)) {
    output.note("--min-score has no score to go by. Give --score or --judge, or cases with an expected value.");
    return false;
  }
  // Ten scores of 0.1 add up to a little less than 1.
  const below = variants.filter(({ score }) => !score || Number(score.mean.toPrecision(12)) < minScore);
  for (const variant of below) {
    const has = variant.score ? `scores ${figure(variant.score.mean)}` : "has no score";
    output.note(`${nameOfVariant(variant) || "The workflow"} ${has}, and --min-score is ${minScore}.`);
  }
  return below.length === 0;
}

/** Says what went wrong in a sweep that has come to rest, and sets the exit code. */
export function conclude(cli: Cli, report: SweepReport, minScore: number | undefined): void {
  const { output, store } = cli;
  const runs = report.variants.flatMap((variant) => variant.runs);
  const troubled = runs.filter(({ error }) => error !== undefined);
  for (const { id, error } of troubled.slice(0, MOST_FAILURES)) output.note(`${id}: ${error}`);
  if (troubled.length > MOST_FAILURES) output.note(`and ${counted(troubled.length - MOST_FAILURES, "more failure")}`);
  if (runs.some(({ status, pruned }) => status === "failed" && !pruned))
    output.note("To try the failed runs again, give this command with --retry.");
  if (report.unvaried)
    output.note(`No run read ${Object.keys(report.vary).join(" or ")}, so the variants are the same. Check the name.`);

  const left = runs.length - report.settled;
  if (left > 0) {
    const waiting = runs.find(({ status }) => status === "waiting" || status === "paused");
    const look = waiting ? store.commandLine("show", waiting.id) : store.commandLine("runs");
    const noun = report.cases === undefined ? "fork" : "run";
    output.note(`${counted(left, noun)} paused or waiting. See ${look}, then give this command again.`);
  }
  // Over cases a failed run has lowered its variant's score, so --min-score decides whether there were too many.
  const excusesFailures = minScore !== undefined && report.cases !== undefined;
  const faults = troubled.filter(({ status }) => status === "done" || !excusesFailures);
  const fallsShort = minScore !== undefined && left === 0 && !reaches(cli, report, minScore);
  cli.exitCode = faults.length > 0 || fallsShort ? EXIT.failed : left > 0 ? EXIT.unfinished : EXIT.done;
}
