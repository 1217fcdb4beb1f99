import { useEffect, useRef, useState } from "preact/hooks";
import type { RunPage, Status, Workflows } from "#server/shapes";
import { type Query, withQuery } from "../data/client.ts";
import { counted, dollars, duration, hasEnded, hasJustChanged, tokens, totalTokens, whole } from "../data/format.ts";
import { type Address, amend, go, link } from "../data/router.ts";
import { useResource } from "../data/use-resource.ts";
import { EraseTaggedDialog } from "../forms/erase-dialog.tsx";
import { StartDialog } from "../forms/start-dialog.tsx";
import { Icon } from "../parts/icon.tsx";
import { Empty, Heading, Pending, RunLink, RunPill, STATUS_NAMES, When } from "../parts/page.tsx";
import { Pager, ToFirstPage, usePaging } from "../parts/pager.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { TagLinks } from "../parts/tag-links.tsx";
import { Bar, unfinishedIn } from "../run/progress.tsx";

type Row = RunPage["runs"][number];

const PAGE_SIZE = 50;

const filterBy = (change: Query) => amend({ ...change, page: undefined });

/** The address has one tag on each line, as the API takes them. */
const tagsIn = ({ tag }: Address["query"]) => tag?.split("\n") ?? [];

const withTag = (query: Address["query"], tag: string) =>
  link("runs", undefined, { ...query, page: undefined, tag: [...new Set([...tagsIn(query), tag])].join("\n") });

function Standing({ run }: { run: Row }) {
  const [[name, counts] = []] = unfinishedIn(run);
  const needsNode = run.needsNode && !hasJustChanged(run);
  return (
    <>
      <RunPill status={run.status} asks={run.openQuestions > 0} needsNode={needsNode} idle={run.idle} />
      {name !== undefined && counts && (
        <small class="batch">
          <Bar name={name} counts={counts} />
          {whole(counts.done)}/{whole(counts.total)}
        </small>
      )}
    </>
  );
}

const columnsFor = (query: Address["query"]): Column<Row>[] => [
  {
    name: "Run",
    class: "main",
    cell: ({ id, workflow, forkedFrom, createdAt, tags, error, status }) => (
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
        {error && status === "failed" && (
          <small class="failed toned" title={`${error.code}: ${error.message}`}>
            {error.message}
          </small>
        )}
        {tags && (
          <span class="tags">
            <TagLinks tags={tags} to={(tag) => withTag(query, tag)} />
          </span>
        )}
      </>
    ),
  },
  { name: "Workflow", class: "wide clipped", cell: ({ workflow }) => workflow },
  { name: "Status", cell: (run) => <Standing run={run} /> },
  { name: "Started", class: "wide muted", cell: ({ createdAt }) => <When time={createdAt} /> },
  query.actors
    ? { name: "Changed", class: "wide muted", cell: ({ updatedAt }) => <When time={updatedAt} /> }
    : {
        name: "Time",
        class: "wide number",
        cell: ({ status, createdAt, updatedAt }) => duration((hasEnded(status) ? updatedAt : Date.now()) - createdAt),
      },
  { name: "Tokens", class: "wide number", cell: ({ usage }) => tokens(totalTokens(usage)) },
  { name: "Cost", class: "wide number", cell: ({ usage }) => dollars(usage.costUsd) },
];

function Filters({ query, page }: { query: Address["query"]; page?: RunPage }) {
  const [{ q = "", status, workflow = "" }, tags] = [query, tagsIn(query)];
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
      {query.forkedFrom === undefined && <Kinds query={query} />}
      <label class="search">
        <Icon name="search" />
        <input
          ref={search}
          type="search"
          aria-label="Search runs"
          placeholder="Id, tag or error"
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
      {tags.map((tag) => (
        <button
          key={tag}
          class="button chip"
          title="Remove this filter"
          onClick={() => filterBy({ tag: tags.filter((each) => each !== tag).join("\n") })}
        >
          <span>{tag}</span>
          <Icon name="close" />
        </button>
      ))}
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

const NoRuns = ({ filtered, actors }: { filtered: boolean; actors?: string }) =>
  filtered ? (
    <Empty icon="search" title="No run matches">
      <a href={link("runs", undefined, { actors })}>Clear the filters</a>
    </Empty>
  ) : actors ? (
    <Empty icon="inbox" title="No conversations or other keyed actors">
      An agent or an executor with a <code>key</code> shows here after its first message.
    </Empty>
  ) : (
    <Empty icon="runs" title="No runs yet">
      Start one with <code>troupe run workflow.ts</code>, and it shows here.
    </Empty>
  );

/** Keyed actors have a list of their own, which is offered once the store has any. */
function Kinds({ query: { q, tag, actors } }: Pick<Address, "query">) {
  const count = useResource<RunPage>("runs?actors=true&limit=1", { everyMs: 5000 }).data?.total;
  if (!count && !actors) return null;
  return (
    <div class="tabs kinds" role="group" aria-label="Kind">
      <button aria-pressed={!actors} onClick={() => go(link("runs", undefined, { q, tag }))}>
        Workflows
      </button>
      <button aria-pressed={!!actors} onClick={() => go(link("runs", undefined, { q, tag, actors: "true" }))}>
        Conversations and actors {count !== undefined && <span class="count">{whole(count)}</span>}
      </button>
    </div>
  );
}

export function RunsPage({ query }: Pick<Address, "query">) {
  const { q, status, workflow, forkedFrom, tag, actors } = query;
  const filter = { q, status, workflow, forkedFrom, tag };
  const paging = usePaging();
  const path = withQuery("runs", { ...filter, actors, limit: PAGE_SIZE, cursor: paging.cursor });
  const { data: page, error } = useResource<RunPage>(path, { everyMs: 2000 });
  const workflows = useResource<Workflows>("workflows").data?.workflows ?? [];
  const [starting, setStarting] = useState(false);
  const [erasing, setErasing] = useState<string[]>();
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
        {tag !== undefined && (
          <button class="button" onClick={() => setErasing(tagsIn(query))}>
            <Icon name="erase" />
            Erase by tag
          </button>
        )}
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
            <NoRuns filtered={Object.values(filter).some(Boolean)} actors={actors} />
          ) : page.runs.length === 0 ? (
            <Empty icon="runs" title="No run is left on this page">
              <ToFirstPage paging={paging} />
            </Empty>
          ) : (
            <>
              <Table label="Runs" columns={[pick, ...columnsFor(query)]} rows={page.runs} keyOf={({ id }) => id} />
              <Pager paging={paging} next={page.next}>
                {page.total > PAGE_SIZE && `${whole(first + 1)} to ${whole(first + page.runs.length)} of `}
                {counted(page.total, actors ? "actor" : "run")}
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
      {erasing && <EraseTaggedDialog tags={erasing} onClose={() => setErasing(undefined)} />}
      {starting && <StartDialog workflows={workflows} onClose={() => setStarting(false)} />}
    </>
  );
}
