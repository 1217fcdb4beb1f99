import { diffRuns, type RunDiff, type RunEvent } from "#troupe";
import { quote } from "#troupe/internal";
import type { Cli } from "../cli.ts";
import { toJson } from "../print/json.ts";
import { detailOf, indented, placeOf } from "../print/runs.ts";
import { clip, figure, table } from "../print/text.ts";

const WIDTH = 60;
const MOST_ROWS = 200;
const TOTALS = { tokens: "Tokens", costUsd: "Cost (USD)", ms: "Time (ms)" } as const;

/** Two long values that begin alike are shown from a little before where they differ. */
function excerpts(...values: [unknown, unknown]): string[] {
  const [a = "", b = ""] = values.map((value) => (value === undefined ? "-" : toJson(value, 0)));
  let same = 0;
  while (same < a.length && a[same] === b[same]) same++;
  const from = Math.max(a.length, b.length) < WIDTH ? 0 : Math.max(0, same - WIDTH / 3);
  return [a, b].map((text) => clip((from > 0 ? "…" : "") + text.slice(from, from + WIDTH).toWellFormed(), WIDTH));
}

function divergenceLines({ a, b, partsAt }: RunDiff): string[] {
  if (!partsAt) return [`${quote(a)} and ${quote(b)} did the same.`];
  const data = excerpts(partsAt.a?.data, partsAt.b?.data);
  const row = (id: string, event: RunEvent | undefined, shown = "") =>
    event
      ? [id, `#${event.seq}`, placeOf(event), event.type, event.data === undefined ? detailOf(event) : shown]
      : [id, "has nothing there"];
  return [
    "They first part at:",
    ...indented(table([row(a, partsAt.a, data[0]), row(b, partsAt.b, data[1])]).split("\n")),
  ];
}

function describe(diff: RunDiff): string {
  const totals = Object.entries(TOTALS).map(([name, label]) => {
    const { a, b } = diff.totals[name as keyof typeof TOTALS];
    const change = a === null || b === null || a === b ? "" : ` (${b > a ? "+" : ""}${figure(b - a)})`;
    return [label, figure(a), figure(b) + change];
  });
  const rows = diff.differences.slice(0, MOST_ROWS).map(({ path, a, b }) => [clip(path, WIDTH), ...excerpts(a, b)]);
  const left = diff.differences.length - rows.length;
  const rest = left > 0 ? ["", `Differences that are left out: ${left}. --json gives them all.`] : [];
  return [...divergenceLines(diff), "", table([["", diff.a, diff.b], ...rows, ...totals]), ...rest].join("\n");
}

export function diff(cli: Cli): void {
  cli
    .command("diff")
    .description("show where two runs first part, and how their outputs, state, cost and time differ")
    .argument("<a>", "a run's id")
    .argument("<b>", "another's")
    .action(async (a: string, b: string) => {
      const found = await diffRuns(await cli.store.run(a), await cli.store.run(b));
      cli.output.result(found, () => describe(found));
    });
}
