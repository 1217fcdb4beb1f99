import { Option } from "commander";
import { type Feature, nonEmpty } from "#cli";
import type { RunEvent } from "#runtime";
import type { FlowRunOptions } from "./extension.ts";

export const flows: Feature<{ memory?: string }, FlowRunOptions> = {
  run: [new Option("--memory <name>", "a working memory that lasts across runs").argParser(nonEmpty)],
  runOptions: ({ memory }) => ({ memory }),

  /** Prints what a flow's nodes log. A terminal shows it already, among the run's other events. */
  async watch(run, _flags, output, signal) {
    if (process.stderr.isTTY || !(await run.graph()).reports?.succeeded) return;
    let seen = 0;
    const print = ({ seq, type, name, at, data }: RunEvent) => {
      if (type !== "live") seen = seq;
      if (type !== "custom" || name !== "node_log" || at < performance.timeOrigin) return;
      const { node_id, line } = data as { node_id: string; line: string };
      output.note(`${node_id}: ${line}`);
    };
    for await (const event of run.events({ signal })) print(event);
    // The stream is stopped as the run settles, which may be before it has given its last.
    for (const event of await run.history()) if (event.seq > seen) print(event);
  },
};
