import type { Sweeps } from "#server/shapes";
import { counted, whole } from "../data/format.ts";
import { link } from "../data/router.ts";
import { useResource } from "../data/use-resource.ts";
import { Empty, Heading, Pending, RunLink, Tags, When } from "../parts/page.tsx";
import { type Column, Table } from "../parts/table.tsx";

const COLUMNS: Column<Sweeps["sweeps"][number]>[] = [
  {
    name: "Sweep",
    class: "main",
    cell: ({ id }) => (
      <a class="run-link" href={link("sweeps", id)}>
        {id}
      </a>
    ),
  },
  {
    name: "Of",
    class: "wide clipped",
    cell: ({ run, at, workflow, cases = 0 }) =>
      run === undefined ? `${workflow} on ${counted(cases, "case")}` : <RunLink id={run} at={at} />,
  },
  {
    name: "Varies",
    cell: ({ vary }) => <Tags words={Object.entries(vary).map(([name, values]) => `${name} × ${values.length}`)} />,
  },
  { name: "Repeats", class: "wide number", cell: ({ repeat }) => whole(repeat) },
  { name: "Started", class: "wide number muted", cell: ({ createdAt }) => <When time={createdAt} /> },
];

export function SweepsPage() {
  const { data, error } = useResource<Sweeps>("sweeps", { everyMs: 3000 });
  return (
    <>
      <Heading title="Sweeps" below="Variants tried on a data set, or on forks of one run, and scored." />
      {!data ? (
        <Pending error={error} />
      ) : (
        <div class="card">
          {data.sweeps.length > 0 ? (
            <Table label="Sweeps" columns={COLUMNS} rows={data.sweeps} keyOf={({ id }) => id} />
          ) : (
            <Empty icon="sweeps" title="No sweeps yet">
              Start one with <code>{`troupe sweep workflow.ts --cases cases.csv --vary 'prompt=["a","b"]'`}</code>
            </Empty>
          )}
        </div>
      )}
    </>
  );
}
