import type { Cli } from "../cli.ts";
import { reportChange } from "../steer.ts";

export function pause(cli: Cli): void {
  cli
    .command("pause")
    .description("start nothing new in a run until it is resumed")
    .argument("<id>", "the run's id")
    .action(async (id: string) => {
      const run = await cli.store.run(id);
      await run.pause();
      await reportChange(cli, run);
    });
}
