import { useEffect, useRef, useState } from "preact/hooks";
import type { RunPage, Status, Workflows } from "#server/shapes";
import { type Query, withQuery } from "../data/client.ts";
import { counted, dollars, duration, hasEnded, hasJustChanged, tokens, totalTokens, whole } from "../data/format.ts";
import { type Address, amend, link } from "../data/router.ts";
import { useResource } from "../data/use-resource.ts";
import { StartDialog } from "../forms/start-dialog.tsx";
import { Icon } from "../parts/icon.tsx";
import { Empty, Heading, Pending, RunLink, RunPill, STATUS_NAMES, When } from "../parts/page.tsx";
import { Pager, ToFirstPage, usePaging } from "../parts/pager.tsx";
import { type Column, Table } from "../parts/table.tsx";

type Row = RunPage["runs"][number];

const PAGE_SIZE = 50;

const filterBy = (change: Query) => amend({ ...change, page: undefined });

const COLUMNS: Column<Row>[] = [
  {
    name: "Run",
    class: "main",
    cell: ({ id, workflow, forkedFrom, createdAt }) => (
      <>
        <RunLink id={id} />
        {forkedFrom !== undefined && (
          <span class="aside wide" title={`A fork of ${forkedFrom}`}>
            <Icon name="fork" />
            {forkedFrom}
          </span>
        )}
        <small class="narrow">
          {workflow} · <When time={createdAt} />
        </small>
      </>
    ),
  },
  { name: "Workflow", class: "wide clipped", cell: ({ workflow }) => workflow },
  {
    name: "Status",
    cell: (run) => (
      <RunPill status={run.status} asks={run.openQuestions > 0} needsNode={run.needsNode && !hasJustChanged(run)} />
    ),
  },
  { name: "Started", class: "wide muted", cell: ({ createdAt }) => <When time={createdAt} /> },
  {
    name: "Time",
    class: "wide number",
    cell: ({ status, createdAt, updatedAt }) => duration((hasEnded(status) ? updatedAt : Date.now()) - createdAt),
  },
  { name: "Tokens", class: "wide number", cell: ({ usage }) => tokens(totalTokens(usage)) },
  { name: "Cost", class: "wide number", cell: ({ usage }) => dollars(usage.costUsd) },
];

function Filters({ query: { q = "", status, workflow = "" }, page }: { query: Address["query"]; page?: RunPage }) {
  const search = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const jump = (event: KeyboardEvent) => {
      if (event.key !== "/" || (event.target as Element).closest("input:not([type=checkbox]), dialog")) return;
      event.preventDefault();
      search.current?.focus();
    };
    addEventListener("keydown", jump);
    return () => removeEventListener("keydown", jump);
  }, []);

  const counts = page?.counts ?? {};
  const tab = (value: Status | undefined, name: string, count: number) => (
    <button key={name} aria-pressed={value === status} onClick={() => filterBy({ status: value })}>
      {name} <span class="count">{whole(count)}</span>
    </button>
  );
  return (
    <div class="filters">
      <label class="search">
        <Icon name="search" />
        <input
          ref={search}
          type="search"
          aria-label="Search runs"
          placeholder="Search runs"
          value={q}
          onInput={(event) => filterBy({ q: event.currentTarget.value })}
        />
        <kbd class="wide">/</kbd>
      </label>
      <select
        aria-label="Workflow"
        value={workflow}
        onChange={(event) => filterBy({ workflow: event.currentTarget.value })}
      >
        <option value="">All workflows</option>
        {[...new Set([...(page?.workflows ?? []), workflow])].filter(Boolean).map((name) => (
          <option key={name} value={name}>
            {name}
          </option>
        ))}
      </select>
      <div class="tabs" role="group" aria-label="Status">
        {tab(
          undefined,
          "All",
          Object.values(counts).reduce((sum, count) => sum + count, 0),
        )}
        {(Object.keys(STATUS_NAMES) as Status[])
          .filter((each) => counts[each] !== undefined || each === status)
          .map((each) => tab(each, STATUS_NAMES[each], counts[each] ?? 0))}
      </div>
    </div>
  );
}

const NoRuns = ({ filtered }: { filtered: boolean }) =>
  filtered ? (
    <Empty icon="search" title="No run matches">
      <a href={link("runs")}>Clear the filters</a>
    </Empty>
  ) : (
    <Empty icon="runs" title="No runs yet">
      Start one with <code>troupe run workflow.ts</code>, and it shows here.
    </Empty>
  );

export function RunsPage({ query }: Pick<Address, "query">) {
  const { q, status, workflow, forkedFrom } = query;
  const filter = { q, status, workflow, forkedFrom };
  const paging = usePaging();
  const path = withQuery("runs", { ...filter, limit: PAGE_SIZE, cursor: paging.cursor });
  const { data: page, error } = useResource<RunPage>(path, { everyMs: 2000 });
  const workflows = useResource<Workflows>("workflows").data?.workflows ?? [];
  const [starting, setStarting] = useState(false);
  const [picked, setPicked] = useState<string[]>([]);

  const toggle = (id: string) =>
    setPicked(picked.includes(id) ? picked.filter((each) => each !== id) : [...picked, id].slice(-2));
  const pick: Column<Row> = {
    name: "Compare",
    class: "pick",
    cell: ({ id }) => (
      <input type="checkbox" aria-label={`Compare ${id}`} checked={picked.includes(id)} onChange={() => toggle(id)} />
    ),
  };
  const first = paging.trail.length * PAGE_SIZE;

  return (
    <>
      <Heading title={forkedFrom === undefined ? "Runs" : `Forks of ${forkedFrom}`}>
        {workflows.length > 0 && (
          <button class="button primary" onClick={() => setStarting(true)}>
            <Icon name="plus" />
            Start a run
          </button>
        )}
      </Heading>
      <Filters query={query} page={page} />
      {!page ? (
        <Pending error={error} />
      ) : (
        <div class="card">
          {page.total === 0 ? (
            <NoRuns filtered={Object.values(filter).some(Boolean)} />
          ) : page.runs.length === 0 ? (
            <Empty icon="runs" title="No run is left on this page">
              <ToFirstPage paging={paging} />
            </Empty>
          ) : (
            <>
              <Table label="Runs" columns={[pick, ...COLUMNS]} rows={page.runs} keyOf={({ id }) => id} />
              <Pager paging={paging} next={page.next}>
                {page.total > PAGE_SIZE && `${whole(first + 1)} to ${whole(first + page.runs.length)} of `}
                {counted(page.total, "run")}
              </Pager>
            </>
          )}
        </div>
      )}
      {picked.length > 0 && (
        <div class="tray">
          <span>{picked.length === 1 ? "Pick another run to compare" : "Two runs are picked"}</span>
          {picked.length === 2 && (
            <a class="button primary" href={link("compare", undefined, { a: picked[0], b: picked[1] })}>
              <Icon name="compare" />
              Compare
            </a>
          )}
          <button class="button quiet square" aria-label="Pick none" onClick={() => setPicked([])}>
            <Icon name="close" />
          </button>
        </div>
      )}
      {starting && <StartDialog workflows={workflows} onClose={() => setStarting(false)} />}
    </>
  );
}
