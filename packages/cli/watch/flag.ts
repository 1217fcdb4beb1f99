import { Option } from "commander";
import type { Cli } from "../cli.ts";
import { isWatched } from "./watched.ts";

export interface WatchFlags {
  watch?: boolean;
}

export const watchFlag = (description = "start again whenever a file that was loaded changes"): Option =>
  new Option("--watch", description);

/** Does a command's work here, or with `watch`, in a process that is started again at each change. */
export async function watching(cli: Cli, watch: boolean | undefined, work: () => Promise<void>): Promise<void> {
  if (!watch || isWatched) return work();
  cli.exitCode = await (await import("./supervisor.ts")).supervise(cli.output);
}
