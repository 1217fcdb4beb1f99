import type { Run, RunResult } from "#troupe";
import { hasEnded, hosts, quote } from "#troupe/internal";
import type { Cli } from "./cli.ts";
import { resultObject } from "./print/runs.ts";
import { printable } from "./print/text.ts";

/** Prints a run that a command has just changed, and how to carry on with it if no node will. */
export async function reportChange({ output, store }: Cli, run: Run, done = ""): Promise<void> {
  const result = await run.status();
  output.result(resultObject(result), () => printable(`${done} Run ${quote(run.id)} ${standing(result)}.`.trim()));
  if (output.json || hasEnded(result.status)) return;

  const nodes = await (await store.open()).nodes();
  const hosted = nodes.some((node) => hosts(node, result.workflow));
  if (result.status === "paused" || !hosted) output.note(`Resume it with:\n  ${store.commandLine("resume", run.id)}`);
}

function standing({ status }: RunResult): string {
  if (status === "running") return "can go on";
  return status === "failed" ? "has failed" : `is ${status}`;
}
