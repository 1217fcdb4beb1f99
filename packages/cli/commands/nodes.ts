import type { NodeInfo } from "#troupe";
import type { Cli } from "../cli.ts";
import { labelPairs } from "../flags/node.ts";
import { listed, table, timeOf } from "../print/text.ts";

const HEADINGS = ["NAME", "PID", "STATE", "BUSY", "RUNS", "STARTED", "SEEN", "LABELS", "DEVICES", "WORKFLOWS"];

/** Triggers have a command of their own. */
const hostedNames = (workflows: NodeInfo["workflows"]) =>
  workflows
    .filter(({ name, keyed }) => !(keyed && name.startsWith("trigger:")))
    .map(({ name, version }) => (version === undefined ? name : `${name}@${version}`));

const rowOf = ({ name, pid, draining, busy, slots, runs, startedAt, seenAt, labels, devices, workflows }: NodeInfo) => [
  name,
  pid,
  draining ? "draining" : "ready",
  `${busy}/${slots}`,
  runs,
  timeOf(startedAt),
  `${Math.max(0, Math.round((Date.now() - seenAt) / 1000))} s ago`,
  listed(labelPairs(labels)),
  listed(devices),
  listed(hostedNames(workflows)),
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
