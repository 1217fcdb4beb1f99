import type { NodeInfo } from "#troupe";
import type { Cli } from "../cli.ts";
import { table, timeOf } from "../print/text.ts";

const HEADINGS = ["NAME", "PID", "STATE", "BUSY", "RUNS", "STARTED", "WORKFLOWS"];

const rowOf = ({ name, pid, draining, busy, slots, runs, startedAt, workflows }: NodeInfo) => [
  name,
  pid,
  draining ? "draining" : "ready",
  `${busy}/${slots}`,
  runs,
  timeOf(startedAt),
  workflows.map(({ name, version }) => (version === undefined ? name : `${name}@${version}`)).join(", "),
];

export function nodes(cli: Cli): void {
  cli
    .command("nodes")
    .description("list the nodes that are alive")
    .action(async () => {
      const alive = (await (await cli.store.openExisting())?.nodes()) ?? [];
      cli.output.result(alive, () => (alive.length > 0 ? table([HEADINGS, ...alive.map(rowOf)]) : "No nodes."));
    });
}
