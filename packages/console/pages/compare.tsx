import { useState } from "preact/hooks";
import type { Diff, Run } from "#server/shapes";
import { Pair } from "../compare/pair.tsx";
import type { Ids, Side } from "../compare/rows.tsx";
import { Steps } from "../compare/steps.tsx";
import { Turns } from "../compare/turns.tsx";
import { runPath, withQuery } from "../data/client.ts";
import { dollars, duration, hasEnded, tokens, whole } from "../data/format.ts";
import { link } from "../data/router.ts";
import { useResource } from "../data/use-resource.ts";
import { Icon } from "../parts/icon.tsx";
import { Card, Figures, Heading, isIdle, Notice, Pending, RunLink, StatusOf } from "../parts/page.tsx";
import { ShowMore } from "../parts/show-more.tsx";

const SIDES = ["a", "b"] as const;
const DIFFERENCES_AT_FIRST = 5;

function Total({ pair, side, format }: { pair: Diff["totals"]["ms"]; side: Side; format: (amount: number) => string }) {
  const { a, b } = pair;
  const own = pair[side];
  if (own === null) return <>unknown</>;
  const change = side === "b" && a && b !== null ? Math.round((100 * (b - a)) / a) : 0;
  return (
    <>
      {format(own)}{" "}
      {change !== 0 && (
        <span class={`change toned ${change < 0 ? "done" : "waiting"}`}>
          {change < 0 ? "−" : "+"}
          {whole(Math.abs(change))}%
        </span>
      )}
    </>
  );
}

const Letter = ({ side }: { side: Side }) => <span class="letter">{side.toUpperCase()}</span>;

const Summary = ({ side, run, totals }: { side: Side; run: Run; totals?: Diff["totals"] }) => (
  <section class="card summary" aria-label={`Run ${side.toUpperCase()}`}>
    <h2>
      <Letter side={side} />
      <RunLink id={run.id} />
      <StatusOf run={run} />
    </h2>
    {totals && (
      <Figures
        items={{
          Time: <Total pair={totals.ms} side={side} format={duration} />,
          Tokens: <Total pair={totals.tokens} side={side} format={tokens} />,
          Cost: <Total pair={totals.costUsd} side={side} format={dollars} />,
        }}
      />
    )}
  </section>
);

function Differences({ diff }: { diff: Diff }) {
  const [most, setMost] = useState(DIFFERENCES_AT_FIRST);
  const differences = diff.differences.filter(({ path }) => path !== "status");
  return (
    <Card title="Outputs, params and state">
      {differences.length === 0 && <p class="padded muted">They are the same.</p>}
      <div class="paths">
        {differences.slice(0, most).map(({ path, a, b }) => (
          <Pair key={path} name={path} a={a} b={b} />
        ))}
        <ShowMore what="differences" shown={most} total={differences.length} onShow={setMost} />
      </div>
    </Card>
  );
}

const useRun = (id: string) => useResource<Run>(runPath(id), { everyMs: 1000 });

function Comparison(ids: Ids) {
  const [first, second] = [useRun(ids.a), useRun(ids.b)];
  const revision = `${first.data?.seq} ${second.data?.seq}`;
  const runs = first.data && second.data && { a: first.data, b: second.data };
  // A conversation's fork has its original's turns but not their costs, so the totals of the two say nothing.
  const areConversations = runs?.a.conversation && runs.b.conversation;
  const path = runs && !areConversations ? withQuery("diff", ids) : undefined;
  const { data: diff, error } = useResource<Diff>(path, { revision });

  if (!runs || !(diff ?? areConversations)) return <Pending error={error ?? first.error ?? second.error} />;
  return (
    <>
      <Heading title="Compare">
        <a class="button" href={link("compare", undefined, { a: ids.b, b: ids.a })}>
          <Icon name="compare" />
          Swap sides
        </a>
      </Heading>
      <div class="columns">
        {SIDES.map((side) => (
          <Summary key={side} side={side} run={runs[side]} totals={diff?.totals} />
        ))}
      </div>
      {!SIDES.every((side) => hasEnded(runs[side].status) || isIdle(runs[side])) && (
        <Notice tone="waiting">A run has not ended, so this may still change.</Notice>
      )}
      {diff && !areConversations ? (
        <>
          <Differences diff={diff} />
          <Steps ids={ids} revision={revision} />
        </>
      ) : (
        <Turns ids={ids} revision={revision} />
      )}
    </>
  );
}

/** Nothing that was read or unfolded for one pair of runs is kept for the next. */
export const ComparePage = ({ a, b }: Ids) => <Comparison key={JSON.stringify([a, b])} a={a} b={b} />;
