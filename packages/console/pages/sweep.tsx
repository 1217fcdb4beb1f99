import { useEffect, useState } from "preact/hooks";
import type { Sweep } from "#server/shapes";
import { segment, withQuery } from "../data/client.ts";
import { counted, dollars } from "../data/format.ts";
import { type Address, amend } from "../data/router.ts";
import { useResource } from "../data/use-resource.ts";
import { Heading, Pending, Problem, RunLink, When } from "../parts/page.tsx";
import { Cases, CASES_A_PAGE } from "../sweep/cases.tsx";
import { Chart } from "../sweep/chart.tsx";
import { Forks } from "../sweep/forks.tsx";
import { Notices, SweepPill } from "../sweep/standing.tsx";
import { Summary } from "../sweep/summary.tsx";

const countIn = (text = "") => (/^[1-9]\d{0,5}$/.test(text) ? Number(text) : undefined);

function Facts({ sweep }: { sweep: Sweep }) {
  const { run, at, workflow, cases, variants, repeat, spent, createdAt } = sweep;
  const [runs, judges] = [spent.runs.costUsd, spent.judges.costUsd];
  const cost = runs === null || judges === null ? 0 : runs + judges;
  return (
    <>
      {run === undefined ? (
        <span>
          {workflow} on {counted(cases ?? 0, "case")}
        </span>
      ) : (
        <span>
          forks of <RunLink id={run} at={at} /> before event {at}
        </span>
      )}
      <span>
        {counted(variants.length, "variant")}
        {(run !== undefined || repeat > 1) && `, ${counted(repeat, "run")} each`}
      </span>
      {cost > 0 && <span>{dollars(cost)} spent</span>}
      <span>
        started <When time={createdAt} />
      </span>
    </>
  );
}

export function SweepPage({ id, query }: { id: string; query: Address["query"] }) {
  const [page = 1, by] = [countIn(query.page), countIn(query.variant)];
  const path = withQuery(`sweeps/${segment(id)}`, {
    offset: (page - 1) * CASES_A_PAGE,
    limit: CASES_A_PAGE,
    variant: by,
  });
  // Each reading goes through all of its runs, so a sweep that is over is read less often.
  const [isOver, setOver] = useState(false);
  const { data: sweep, error, fresh } = useResource<Sweep>(path, { everyMs: isOver ? 10_000 : 2000 });
  useEffect(() => setOver(sweep?.status === "done" || sweep?.status === "failed"), [sweep?.status]);
  const isPastTheEnd = fresh && page > 1 && sweep?.results?.length === 0;
  useEffect(() => void (isPastTheEnd && amend({ page: undefined })), [isPastTheEnd]);
  if (!sweep) return <Pending error={error} />;

  const variants = sweep.variants.map((variant, index) => ({ ...variant, index }));
  const chart = <Chart sweep={sweep} variants={variants} against={query.against} />;
  return (
    <>
      <Heading title={id} below={<Facts sweep={sweep} />} beside={<SweepPill sweep={sweep} />} />
      <Problem error={error} />
      <Notices sweep={sweep} />
      {sweep.cases === undefined ? (
        <>
          {chart}
          <Forks sweep={sweep} variants={variants} />
        </>
      ) : (
        <>
          <Summary sweep={sweep} variants={variants} />
          <Cases sweep={sweep} variants={variants} page={page} by={by} />
          {variants.length > 1 && chart}
        </>
      )}
    </>
  );
}
