import type { Run, RunResult } from "#troupe";
import { hasEnded, hosts, quote } from "#troupe/internal";
import type { Cli } from "../cli.ts";
import { readJson } from "../flags/json.ts";
import { resultObject } from "../print/runs.ts";
import { printable } from "../print/text.ts";

/** Prints a run that a command has just changed, and how to carry on with it if no node will. */
async function reportChange({ output, store }: Cli, run: Run, done = ""): Promise<void> {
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

/** The commands that change a stored run, and run none of its code. */
export function steering(cli: Cli): void {
  cli
    .command("pause")
    .description("start nothing new in a run until it is resumed")
    .argument("<id>", "the run's id")
    .action(async (id: string) => {
      const run = await cli.store.run(id);
      await run.pause();
      await reportChange(cli, run);
    });

  cli
    .command("cancel")
    .description("end a run and abort its work in flight")
    .argument("<id>", "the run's id")
    .action(async (id: string) => {
      const run = await cli.store.run(id);
      await run.cancel();
      await reportChange(cli, run);
    });

  cli
    .command("answer")
    .description("store the answer to a run's question")
    .argument("<id>", "the run's id")
    .argument("<question>", "the question's id, such as q1")
    .argument("<json>", "the answer, as JSON or @file")
    .action(async (id: string, question: string, json: string) => {
      const value = await readJson(json, "The answer", "INVALID_ANSWER");
      const run = await cli.store.run(id);
      await run.answer(question, value);
      await reportChange(cli, run, "The answer is stored.");
    });

  cli
    .command("signal")
    .description("store a signal for a run")
    .argument("<id>", "the run's id")
    .argument("<name>", "the signal's name")
    .argument("[json]", "its value, as JSON or @file")
    .option("--id <key>", "signals with the same key count once")
    .action(async (id: string, name: string, json: string | undefined, flags: { id?: string }) => {
      const value = await readJson(json, "The signal's value", "INVALID_ARGUMENT");
      const run = await cli.store.run(id);
      await run.signal(name, value, flags);
      await reportChange(cli, run, "The signal is stored.");
    });
}
