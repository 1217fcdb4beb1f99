import type { Sweep } from "#server/shapes";
import { dollars, duration, inline, NOTHING, tokens, whole } from "../data/format.ts";
import { link } from "../data/router.ts";
import { StatusPill } from "../parts/page.tsx";

/** `index` is its place in the sweep's list. */
export type Variant = Sweep["variants"][number] & { index: number };

export const COSTS = {
  costUsd: { name: "Cost", format: dollars },
  tokens: { name: "Tokens", format: tokens },
  ms: { name: "Time", format: duration },
};
export type Cost = keyof typeof COSTS;

/** Over cases a variant goes by a letter, which is short enough to head a column. */
export const letterOf = ({ index }: Variant): string =>
  index < 26 ? String.fromCharCode("A".charCodeAt(0) + index) : `V${index + 1}`;

export const nameOf = ({ params }: Variant): string =>
  Object.entries(params)
    .map(([name, value]) => `${name} ${inline(value, 60)}`)
    .join(", ") || "As it is";

/** Its best run, beside the one that it was forked from; or if none is done, one that shows why. */
export function linkToFork(sweep: Sweep, { runs, best }: Variant): string | undefined {
  const stored = runs.filter(({ status, pruned }) => status !== "unstarted" && !pruned);
  const done = stored.find(({ id }) => id === best) ?? stored.find(({ status }) => status === "done");
  if (done) return link("compare", undefined, { a: sweep.run, b: done.id });
  return stored[0] && link("runs", stored[0].id);
}

/** All scores get the same number of decimals, so that they line up. */
export function scoreFormat({ variants }: Sweep): (score: number) => string {
  const largest = Math.max(...variants.map(({ score }) => Math.abs(score?.mean ?? 0))) || 1;
  const decimals = Math.min(12, Math.max(0, 2 - Math.floor(Math.log10(largest))));
  return (score) => score.toFixed(decimals);
}

/** A dash before any of its runs has ended, and else its mean, which may be unknown. */
export function costOf(variant: Variant, cost: Cost): string {
  const spread = variant[cost];
  return spread ? COSTS[cost].format(spread.mean) : variant.done > 0 ? "unknown" : NOTHING;
}

export function Settings({ variant, href }: { variant: Variant; href?: string }) {
  const params = Object.entries(variant.params).map(([name, value]) => (
    <span key={name}>
      <span class="muted">{name}</span> {inline(value, 120)}{" "}
    </span>
  ));
  const Name = href === undefined ? "span" : "a";
  return (
    <>
      <Name class="settings" href={href}>
        {params.length > 0 ? params : <span>{nameOf(variant)}</span>}
      </Name>
      {variant.failed > 0 && <StatusPill status="failed">{whole(variant.failed)} failed</StatusPill>}{" "}
      {variant.unscored > 0 && <StatusPill status="failed">{whole(variant.unscored)} not scored</StatusPill>}
    </>
  );
}
