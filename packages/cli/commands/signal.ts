import type { Cli } from "../cli.ts";
import { readJson } from "../flags/json.ts";
import { reportChange } from "../steer.ts";

export function signal(cli: Cli): void {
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
