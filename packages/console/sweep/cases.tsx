import type { Sweep } from "#server/shapes";
import { decimal, inline, NOTHING, whole } from "../data/format.ts";
import { amend, link } from "../data/router.ts";
import { Icon } from "../parts/icon.tsx";
import { Card } from "../parts/page.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { signed } from "./summary.tsx";
import { letterOf, type Variant } from "./variant.tsx";

export const CASES_A_PAGE = 25;

type Result = NonNullable<Sweep["results"]>[number];
type Run = Variant["runs"][number];

/** Of a case's repeats, the one that did worst. */
function worstOf({ runs }: Variant, result: Result): Run | undefined {
  const level = ({ score, error }: Run) => score ?? (error === undefined ? Number.MAX_VALUE : -Number.MAX_VALUE);
  return runs.filter((run) => run.case === result.case).sort((a, b) => level(a) - level(b))[0];
}

const isStored = (run: Run | undefined): run is Run => run !== undefined && run.status !== "unstarted" && !run.pruned;

const WITHOUT_SCORE: Partial<Record<string, string>> = {
  failed: "Failed",
  cancelled: "Cancelled",
  running: "Running",
  waiting: "Waiting",
  paused: "Paused",
};

/** It links to the run beside the first variant's, or to the run alone if there is nothing to compare. */
function Outcome({ result, variant, first }: { result: Result; variant: Variant; first: Variant }) {
  const [run, base] = [worstOf(variant, result), worstOf(first, result)];
  const [before = null, score = null] = [result.scores[0], result.scores[variant.index]];
  const change = before === null || score === null ? 0 : Number((score - before).toFixed(10));
  const alone = variant.runs.filter((each) => each.case === result.case).length === 1;
  const word = WITHOUT_SCORE[run?.status ?? ""] ?? (run?.error === undefined ? undefined : "Not scored");
  const text =
    score === null || (alone && word) ? (word ?? (run?.status === "done" ? "Done" : NOTHING)) : decimal(score);
  const compares = variant !== first && run?.status === "done" && isStored(base) && base.status === "done";
  const href = !isStored(run)
    ? undefined
    : compares
      ? link("compare", undefined, { a: base.id, b: run.id })
      : link("runs", run.id);
  const Box = href === undefined ? "div" : "a";
  return (
    <Box class={`case-score ${change < 0 ? "worse" : change > 0 ? "better" : ""}`} href={href}>
      <b>{text}</b> {change !== 0 && <span class="change">{signed(decimal)(change)}</span>}
      {isStored(run) && <small class="wide">{run.error ?? inline(run.output)}</small>}
      {run?.reason && <small class="wide reason">{inline(run.reason)}</small>}
    </Box>
  );
}

const caseColumn: Column<Result> = {
  name: "Case",
  class: "case",
  cell: (result) => (
    <>
      <b>{result.id ?? `Case ${result.case}`}</b>
      {result.input !== undefined && <small>{result.input}</small>}
      {result.expected !== undefined && <small>Expected: {result.expected}</small>}
    </>
  ),
};

interface CasesProps {
  sweep: Sweep;
  variants: Variant[];
  page: number;
  /** The variant whose regressions come first, from 1. */
  by: number | undefined;
}

export function Cases({ sweep: { results = [], cases = 0 }, variants, page, by }: CasesProps) {
  const [first] = variants;
  if (!first) return null;
  const columns = variants.map((variant) => ({
    name: letterOf(variant),
    cell: (result: Result) => <Outcome result={result} variant={variant} first={first} />,
  }));
  const order = (variant: number | undefined, name: string) => (
    <button key={name} aria-pressed={variant === by} onClick={() => amend({ variant, page: undefined })}>
      {name}
    </button>
  );
  const tabs = variants.length > 2 && (
    <div class="tabs" role="group" aria-label="Regressions of">
      {order(undefined, "Any")}
      {variants.slice(1).map((variant) => order(variant.index + 1, letterOf(variant)))}
    </div>
  );
  const [skipped, pages] = [(page - 1) * CASES_A_PAGE, Math.ceil(cases / CASES_A_PAGE)];
  const turnTo = (to: number) => () => to >= 1 && to <= pages && amend({ page: to > 1 ? to : undefined });
  return (
    <Card title={variants.length > 1 ? "Cases, worst regression first" : "Cases, lowest score first"} tools={tabs}>
      <div class="cases" style={{ "--variants": variants.length }}>
        <Table label="Cases" columns={[caseColumn, ...columns]} rows={results} keyOf={(each) => String(each.case)} />
      </div>
      {pages > 1 && (
        <div class="pager">
          <span>
            {whole(skipped + 1)} to {whole(Math.min(cases, skipped + CASES_A_PAGE))} of {whole(cases)}
          </span>
          <div class="actions">
            <button class="button" aria-disabled={page === 1} onClick={turnTo(page - 1)}>
              <Icon name="left" />
              Previous
            </button>
            <button class="button" aria-disabled={page === pages} onClick={turnTo(page + 1)}>
              Next
              <Icon name="right" />
            </button>
          </div>
        </div>
      )}
    </Card>
  );
}
