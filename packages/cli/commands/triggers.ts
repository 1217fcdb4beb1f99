import type { TriggerInfo } from "#troupe";
import { quote } from "#troupe/internal";
import type { Cli } from "../cli.ts";
import { listed, printable, table, timeOf } from "../print/text.ts";

const HEADINGS = "WORKFLOW TRIGGER OVERFLOW FIRED QUEUED SKIPPED MISSED REFUSED LAST NODES".split(" ");

const rowOf = ({ workflow, id, overflow, fired, queued, skipped, missed, refused, lastRun, nodes }: TriggerInfo) => [
  ...[workflow, id, overflow ?? "-", fired, queued, skipped, missed, refused],
  lastRun ? timeOf(lastRun.at) : "-",
  listed(nodes),
];

function describe(all: TriggerInfo[]): string {
  const refusals = all.flatMap(({ workflow, id, lastRefusal: last }) =>
    last
      ? [printable(`${quote(id)} of ${quote(workflow)} last refused an event at ${timeOf(last.at)}: ${last.reason}`)]
      : [],
  );
  return [table([HEADINGS, ...all.map(rowOf)]), ...refusals].join("\n\n");
}

export function triggers(cli: Cli): void {
  cli
    .command("triggers")
    .description("list triggers, with their fired, skipped and missed firings")
    .action(async () => {
      const all = (await (await cli.store.openExisting())?.triggers()) ?? [];
      cli.output.result(all, () => (all.length > 0 ? describe(all) : "No triggers."));
    });
}
