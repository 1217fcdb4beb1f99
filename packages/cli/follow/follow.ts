import { setTimeout as sleep } from "node:timers/promises";
import { type Run, type RunResult, TroupeError } from "#troupe";
import { hasEnded, quote } from "#troupe/internal";
import type { Cli } from "../cli.ts";
import { exitCodeOf } from "../errors.ts";
import { EXIT } from "../exit-codes.ts";
import { watchFeatures } from "../features/index.ts";
import { DRAIN_MS, type NodeFlags } from "../flags/node.ts";
import { readable } from "../print/json.ts";
import { describeDropped, describeFailure, describeWaits, indented, resultObject } from "../print/runs.ts";
import { mentionAbsentNodes } from "./absent-nodes.ts";
import { followInteractively } from "./interactive.ts";
import { Progress } from "./progress.ts";
import { followUnattended } from "./unattended.ts";

export interface FollowOptions {
  /** The run as the command found it, if it existed. */
  before?: RunResult;
  /** Prints the id and leaves the run to a node. */
  detach?: boolean;
  /** What `resume` must be given besides the id. */
  files: string[];
  node: NodeFlags;
  /** Resolves to an exit code when the process is told to stop. */
  interrupted: Promise<number>;
}

const LAST_LOOK_MS = 1000;

async function untilStopped({ output, store }: Cli, run: Run, signal: AbortSignal): Promise<RunResult> {
  void mentionAbsentNodes(output, run, signal);
  if (!process.stderr.isTTY) return followUnattended(run);
  const progress = new Progress(output, run, signal);
  const interactive = process.stdin.isTTY ? followInteractively({ run, progress, output, store, signal }) : undefined;
  return Promise.race([progress.failure, (async () => (await interactive) ?? followUnattended(run))()]);
}

function report({ output, store }: Cli, result: RunResult, resume: string): void {
  const { id, status, error } = result;
  if (result.pruned) output.note(`Run ${quote(id)} has been pruned. Only its status is left: ${status}.`);
  else if (error && status === "paused")
    output.note(`${error.code}: Run ${quote(id)} was set aside: ${error.message}\n${resume}`);
  else if (error) output.note(describeFailure(id, error));
  else if (result.dropped) output.note(`Run ${quote(id)} is done, with no output. ${describeDropped(result.dropped)}`);
  else if (!hasEnded(status)) {
    const heading = `Run ${quote(id)} ${status === "paused" ? "is paused." : "is waiting for:"}`;
    output.note([heading, ...indented(describeWaits(result, store)), resume].join("\n"));
  }
  output.result(resultObject(result), () => (status === "done" ? readable(result.output) : ""));
}

/** For a run that had ended before this command, which would otherwise seem to have run it. */
function explainEnded(cli: Cli, result: RunResult): void {
  const { id, status, pruned } = result;
  report(cli, result, "");
  const fork = pruned
    ? ""
    : `, or fork it from before its end: ${cli.store.commandLine("history", id)} lists the points`;
  const why =
    status === "failed" && !pruned
      ? `had already failed. ${cli.store.commandLine("retry", id)} carries it on from what failed. Or start`
      : `${pruned ? "is pruned" : "had already been cancelled"}, and cannot go on. Start`;
  cli.output.note(`It ${why} a run under another id${fork}.`);
  cli.exitCode = EXIT.failed;
}

/** Stays with a run until it ends, needs someone who is not here, or is interrupted. Prints what came of it. */
export async function follow(cli: Cli, run: Run, options: FollowOptions): Promise<void> {
  const { output, store } = cli;
  const { before, detach, files, node, interrupted } = options;
  if (before && (before.pruned ?? (hasEnded(before.status) && before.status !== "done")))
    return explainEnded(cli, before);
  if (detach) return output.result(resultObject(await run.status()), () => run.id);

  const resume = `Resume it with:\n  ${store.resumeLine(run.id, files, node)}`;
  const watching = new AbortController();
  const watched = watchFeatures(run, node, output, watching.signal).catch(() => undefined);
  const outcome = await Promise.race([interrupted, untilStopped(cli, run, watching.signal)]).finally(() =>
    watching.abort(),
  );

  await Promise.race([watched, interrupted]);

  if (typeof outcome !== "number") {
    cli.exitCode = exitCodeOf(outcome.status);
    report(cli, outcome, resume);
    // A pause promises that steps under way are finished and stored.
    if (outcome.status === "paused") await Promise.race([store.close({ graceMs: DRAIN_MS }), interrupted]);
    return;
  }
  cli.exitCode = outcome;
  output.note(`Stopping. Run ${quote(run.id)} is stored. ${resume}`);
  if (!output.json) return;
  const result = await Promise.race([run.status(), sleep(LAST_LOOK_MS)]);
  if (!result) throw new TroupeError("STORE_UNAVAILABLE", `The store did not give the status of ${quote(run.id)}.`);
  output.result(resultObject(result), () => "");
}
