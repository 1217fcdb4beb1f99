import type { Sweep } from "#server/shapes";
import { inline, NOTHING } from "../data/format.ts";
import { type Column, Table } from "../parts/table.tsx";
import { type Cost, costOf, COSTS, linkToFork, scoreFormat, Settings, type Variant } from "./variant.tsx";

/** As in a league table, `=2` says that the place is shared. */
export function rankOf({ variants }: Sweep, { rank }: Variant): string {
  if (rank === null) return NOTHING;
  return variants.filter((other) => other.rank === rank).length > 1 ? `=${rank}` : String(rank);
}

const deviation = (spread: Variant["score"], format: (value: number) => string) =>
  spread && spread.stdev > 0 && <small>±{format(spread.stdev)}</small>;

function columnsOf(sweep: Sweep): Column<Variant>[] {
  const format = scoreFormat(sweep);
  const wasPruned = ({ runs, best }: Variant) => runs.some(({ id, pruned }) => id === best && pruned);
  return [
    { name: "Rank", class: "pick", cell: (variant) => <span class="letter">{rankOf(sweep, variant)}</span> },
    {
      name: "Variant",
      class: "main variant",
      cell: (variant) => (
        <>
          <Settings variant={variant} href={linkToFork(sweep, variant)} />
          <small>{wasPruned(variant) ? "Its output has been pruned." : inline(variant.output)}</small>
        </>
      ),
    },
    {
      name: "Score",
      class: "number",
      cell: ({ score }) => (
        <>
          {score ? format(score.mean) : NOTHING}
          {deviation(score, format)}
        </>
      ),
    },
    ...(Object.keys(COSTS) as Cost[]).map((cost) => ({
      name: COSTS[cost].name,
      class: cost === "costUsd" ? "number" : "number wide",
      cell: (variant: Variant) => (
        <>
          {costOf(variant, cost)}
          {deviation(variant[cost], COSTS[cost].format)}
        </>
      ),
    })),
  ];
}

/** The variants of a sweep of one run, the best first. */
export const Forks = ({ sweep, variants }: { sweep: Sweep; variants: Variant[] }) => (
  <div class="card">
    <Table label="Variants" columns={columnsOf(sweep)} rows={variants} keyOf={({ index }) => String(index)} />
  </div>
);
