import type { Sweep } from "#server/shapes";
import { NOTHING, whole } from "../data/format.ts";
import { type Column, Table } from "../parts/table.tsx";
import { type Cost, costOf, COSTS, letterOf, scoreFormat, Settings, type Variant } from "./variant.tsx";

type Format = (value: number) => string;

export const signed = (format: Format) => (value: number) => (value > 0 ? "+" : "") + format(value);

const ends = (interval: Variant["interval"], format: Format) =>
  interval && (
    <small>
      {format(interval.low)} <span class="second-end">to {format(interval.high)}</span>
    </small>
  );

/** It is coloured only if its interval leaves out 0, since anything less may be chance. */
function Difference({ variant: { difference }, format }: { variant: Variant; format: Format }) {
  if (!difference) return <>{NOTHING}</>;
  const { low = 0, high = 0 } = difference.interval ?? {};
  return (
    <>
      <span class={low > 0 ? "better" : high < 0 ? "worse" : undefined}>{format(difference.mean)}</span>
      {ends(difference.interval, format)}
    </>
  );
}

function columnsOf(sweep: Sweep): Column<Variant>[] {
  const format = scoreFormat(sweep);
  const comparison: Column<Variant>[] = [
    { name: "Against A", class: "number", cell: (each) => <Difference variant={each} format={signed(format)} /> },
    {
      name: "Better / worse",
      class: "number wide",
      cell: ({ difference }) => (difference ? `${whole(difference.better)} / ${whole(difference.worse)}` : NOTHING),
    },
  ];
  return [
    { name: "Letter", class: "pick", cell: (variant) => <span class="letter">{letterOf(variant)}</span> },
    { name: "Variant", class: "main variant", cell: (variant) => <Settings variant={variant} /> },
    {
      name: "Score",
      class: "number",
      cell: ({ score, interval }) => (
        <>
          {score ? format(score.mean) : NOTHING}
          {ends(interval, format)}
        </>
      ),
    },
    ...(sweep.variants.length > 1 ? comparison : []),
    ...(Object.keys(COSTS) as Cost[]).map((cost) => ({
      name: COSTS[cost].name,
      class: "number wide",
      cell: (variant: Variant) => costOf(variant, cost),
    })),
  ];
}

/** The variants of a sweep over cases, each compared with the first. */
export const Summary = ({ sweep, variants }: { sweep: Sweep; variants: Variant[] }) => (
  <div class="card">
    <Table label="Variants" columns={columnsOf(sweep)} rows={variants} keyOf={({ index }) => String(index)} />
    <p class="caption below">
      Means with their 95% intervals.
      {variants.length > 1 && " A difference is coloured if its interval leaves out 0."}
      {variants.some(({ failed }) => failed > 0) &&
        " A failed run counts as 0, or as the lowest score if that is less."}
    </p>
  </div>
);
