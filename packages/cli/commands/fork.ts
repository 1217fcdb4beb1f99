import type { Cli } from "../cli.ts";
import { breakFlag, type BreakFlags, breakpointsOf } from "../flags/breakpoints.ts";
import { follow } from "../follow/follow.ts";
import { atFlag, type ForkingFlags, prepareForks, withForkingFlags } from "../forking.ts";
import { interruption } from "../interruption.ts";

async function branch(cli: Cli, id: string, files: string[], given: ForkingFlags & BreakFlags): Promise<void> {
  const { original, flags, options, host } = await prepareForks(cli, "fork", id, files, given);
  const { detach } = flags;
  const interrupted = interruption();
  const run = await original.fork({ ...options, breakAt: breakpointsOf(flags) });
  if (!detach) cli.output.note(`Run ${run.id}`);
  await host();
  await follow(cli, run, { detach, interrupted, files: [], node: flags });
}

export function fork(cli: Cli): void {
  withForkingFlags(cli.command("fork"), atFlag().makeOptionMandatory())
    .argument("<id>", "the original run's id")
    .argument("[file...]", "new code to go on with (default: the run's module, or the data files that it carries)")
    .description("start a new run from a point in another's history, with changed settings, state or code")
    .option("--id <id>", "the fork's id (default: a random one)")
    .addOption(breakFlag())
    .action((id: string, files: string[], flags: ForkingFlags) => branch(cli, id, files, flags));
}
