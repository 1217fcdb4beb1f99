import type { RunEvent } from "#troupe";
import type { Cli } from "../cli.ts";
import { detailOf, placeOf } from "../print/runs.ts";
import { table } from "../print/text.ts";

const HEADINGS = ["SEQ", "TIME", "EVENT", "WHERE", "DETAIL"];

const rowOf = (event: RunEvent) => [
  event.seq,
  new Date(event.at).toJSON(),
  event.type,
  placeOf(event),
  detailOf(event),
];

export function history(cli: Cli): void {
  cli
    .command("history")
    .description("list everything that has happened in a run")
    .argument("<id>", "the run's id")
    .action(async (id: string) => {
      const events = await (await cli.store.run(id)).history();
      cli.output.result(events, () => table([HEADINGS, ...events.map(rowOf)]));
    });
}
