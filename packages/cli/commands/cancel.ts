import type { Cli } from "../cli.ts";
import { reportChange } from "../steer.ts";

export function cancel(cli: Cli): void {
  cli
    .command("cancel")
    .description("end a run and abort its work in flight")
    .argument("<id>", "the run's id")
    .action(async (id: string) => {
      const run = await cli.store.run(id);
      await run.cancel();
      await reportChange(cli, run);
    });
}
