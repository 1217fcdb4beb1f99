import { useState } from "preact/hooks";
import type { Sweep } from "#server/shapes";
import { segment } from "../data/client.ts";
import { counted, decimal, dollars, duration, inline, NOTHING, tokens, whole } from "../data/format.ts";
import { link } from "../data/router.ts";
import { useResource } from "../data/use-resource.ts";
import { Card, Empty, Heading, Pending, RunLink, StatusPill, When } from "../parts/page.tsx";
import { Scatter, type Mark } from "../parts/scatter.tsx";
import { type Column, Table } from "../parts/table.tsx";

type Variant = Sweep["variants"][number] & { rank: number };

const COSTS = {
  costUsd: { name: "Cost", format: dollars },
  tokens: { name: "Tokens", format: tokens },
  ms: { name: "Time", format: duration },
};
type Cost = keyof typeof COSTS;

const nameOf = ({ params }: Variant) =>
  Object.entries(params)
    .map(([name, value]) => `${name} ${inline(value, 60)}`)
    .join(", ");

/** A variant is looked at beside the run that it came from. */
const linkTo = (sweep: Sweep, { runs }: Variant) => link("compare", undefined, { a: sweep.run, b: runs[0]?.id });

function marksOf(sweep: Sweep, variants: Variant[], cost: Cost): Mark[] {
  return variants.flatMap((variant) => {
    const [x, y] = [variant[cost]?.mean, variant.score?.mean];
    if (x === undefined || y === undefined) return [];
    const repeats = variant.runs.flatMap(({ score: y, [cost]: x }) =>
      typeof x === "number" && typeof y === "number" ? { x, y } : [],
    );
    const label = inline(
      Object.values(variant.params)
        .map((value) => inline(value))
        .join(", "),
      28,
    );
    return { rank: variant.rank, name: nameOf(variant), label, href: linkTo(sweep, variant), x, y, repeats };
  });
}

const measure = (key: Cost | "score", name: string, format: (value: number) => string): Column<Variant> => ({
  name,
  class: key === "score" || key === "costUsd" ? "number" : "number wide",
  cell: ({ [key]: spread }) => (
    <>
      {spread ? format(spread.mean) : NOTHING}
      {spread && spread.stdev > 0 && <small>±{format(spread.stdev)}</small>}
    </>
  ),
});

/** All scores get the same number of decimals, so that they line up. */
function scoreFormat({ variants }: Sweep): (score: number) => string {
  const largest = Math.max(...variants.map(({ score }) => Math.abs(score?.mean ?? 0))) || 1;
  const decimals = Math.min(12, Math.max(0, 2 - Math.floor(Math.log10(largest))));
  return (score) => score.toFixed(decimals);
}

const columnsOf = (sweep: Sweep): Column<Variant>[] => [
  { name: "Rank", class: "pick", cell: ({ rank }) => <span class="letter">{rank}</span> },
  {
    name: "Variant",
    class: "main variant",
    cell: (variant) => (
      <>
        <a href={linkTo(sweep, variant)}>
          {Object.entries(variant.params).map(([name, value]) => (
            <span key={name}>
              <span class="muted">{name}</span> {inline(value, 120)}{" "}
            </span>
          ))}
        </a>
        {variant.failed > 0 && <StatusPill status="failed">{whole(variant.failed)} failed</StatusPill>}
        <small>{inline(variant.output)}</small>
      </>
    ),
  },
  measure("score", "Score", scoreFormat(sweep)),
  ...Object.entries(COSTS).map(([key, { name, format }]) => measure(key as Cost, name, format)),
];

function Chart({ sweep, variants }: { sweep: Sweep; variants: Variant[] }) {
  const [chosen, choose] = useState<Cost>();
  const costs = Object.keys(COSTS) as Cost[];
  // Without prices, or without models, something else stands for cost.
  const cost = chosen ?? costs.find((key) => variants.some((variant) => variant[key]?.mean)) ?? "costUsd";
  const marks = marksOf(sweep, variants, cost);
  const tabs = (
    <div class="tabs" role="group" aria-label="Against">
      {costs.map((key) => (
        <button key={key} aria-pressed={key === cost} onClick={() => choose(key)}>
          {COSTS[key].name}
        </button>
      ))}
    </div>
  );
  return (
    <Card title={`Score against ${COSTS[cost].name.toLowerCase()}`} tools={tabs}>
      {marks.length > 0 ? (
        <>
          <Scatter marks={marks} across={COSTS[cost]} up={{ name: "Score", format: decimal }} />
          <p class="caption">
            Filled: no other variant is both better and cheaper.{sweep.repeat > 1 && " Small dots are single runs."}
          </p>
        </>
      ) : (
        <Empty icon="sweeps" title="Nothing to plot yet">
          A variant shows here once it has a score, from <code>--score</code>, and a known{" "}
          {cost === "tokens" ? "count of tokens" : COSTS[cost].name.toLowerCase()}.
        </Empty>
      )}
    </Card>
  );
}

export function SweepPage({ id }: { id: string }) {
  const { data: sweep, error } = useResource<Sweep>(`sweeps/${segment(id)}`, { everyMs: 2000 });
  if (!sweep) return <Pending error={error} />;
  const variants = sweep.variants.map((variant, index) => ({ ...variant, rank: index + 1 }));
  const pending = variants.reduce((sum, variant) => sum + variant.pending, 0);
  const total = variants.length * sweep.repeat;
  const facts = (
    <>
      <span>
        forks of <RunLink id={sweep.run} at={sweep.at} /> before event {sweep.at}
      </span>
      <span>
        {counted(variants.length, "variant")}, {counted(sweep.repeat, "run")} each
      </span>
      <span>
        started <When time={sweep.createdAt} />
      </span>
    </>
  );
  const progress = pending > 0 && `${whole(total - pending)} of ${whole(total)}`;
  return (
    <>
      <Heading
        title={id}
        below={facts}
        beside={<StatusPill status={progress ? "running" : "done"}>{progress}</StatusPill>}
      />
      <Chart sweep={sweep} variants={variants} />
      <div class="card">
        <Table label="Variants" columns={columnsOf(sweep)} rows={variants} keyOf={({ rank }) => String(rank)} />
      </div>
    </>
  );
}
