import type { Sweep } from "#server/shapes";
import { decimal, inline } from "../data/format.ts";
import { amend } from "../data/router.ts";
import { Card, Empty } from "../parts/page.tsx";
import { type Mark, Scatter } from "../parts/scatter.tsx";
import { rankOf } from "./forks.tsx";
import { type Cost, COSTS, letterOf, linkToFork, nameOf, type Variant } from "./variant.tsx";

function marksOf(sweep: Sweep, variants: Variant[], cost: Cost): Mark[] {
  return variants.flatMap((variant): Mark | [] => {
    const [x, y] = [variant[cost]?.mean, variant.score?.mean];
    if (x === undefined || y === undefined) return [];
    const values = Object.values(variant.params).map((value) => inline(value));
    const mark = { name: nameOf(variant), label: inline(values.join(", "), 28), x, y };
    if (sweep.cases !== undefined) {
      const { low = y, high = y } = variant.interval ?? {};
      return { ...mark, sign: letterOf(variant), others: [low, high].map((end) => ({ x, y: end })) };
    }
    const others = variant.runs.flatMap(({ status, score: y, [cost]: x }) =>
      status === "done" && x !== null && y !== null ? { x, y } : [],
    );
    return { ...mark, sign: rankOf(sweep, variant), href: linkToFork(sweep, variant), others };
  });
}

/** `against` is the measure that the address names. */
export function Chart({ sweep, variants, against }: { sweep: Sweep; variants: Variant[]; against?: string }) {
  const costs = Object.keys(COSTS) as Cost[];
  // Without prices, or without models, something else stands for cost.
  const usual = costs.find((key) => variants.some((variant) => variant[key]?.mean)) ?? "costUsd";
  const cost = costs.find((key) => key === against) ?? usual;
  const marks = marksOf(sweep, variants, cost);
  const tabs = (
    <div class="tabs" role="group" aria-label="Against">
      {costs.map((key) => (
        <button key={key} aria-pressed={key === cost} onClick={() => amend({ against: key })}>
          {COSTS[key].name}
        </button>
      ))}
    </div>
  );
  const dots = sweep.cases ? "Small dots end the 95% intervals." : sweep.repeat > 1 && "Small dots are single runs.";
  return (
    <Card title={`Score against ${COSTS[cost].name.toLowerCase()}`} tools={tabs}>
      {marks.length > 0 ? (
        <>
          <Scatter marks={marks} across={COSTS[cost]} up={{ name: "Score", format: decimal }} />
          <p class="caption">Filled: no other variant is both better and cheaper. {dots}</p>
        </>
      ) : (
        <Empty icon="sweeps" title="Nothing to plot">
          A variant shows here once it has a score, from <code>--score</code> or <code>--judge</code>, and a known{" "}
          {cost === "tokens" ? "count of tokens" : COSTS[cost].name.toLowerCase()}.
        </Empty>
      )}
    </Card>
  );
}
