import type { Absences, Devices, Nodes } from "#server/shapes";
import { withQuery } from "../data/client.ts";
import { counted, duration, inline, labelPairs, NOTHING, placeWords, whole } from "../data/format.ts";
import { useResource } from "../data/use-resource.ts";
import { Icon } from "../parts/icon.tsx";
import { Card, Empty, Figures, Heading, Pending, RunLink, StatusPill, Tags } from "../parts/page.tsx";
import { Pager, usePaging } from "../parts/pager.tsx";
import { type Column, Table } from "../parts/table.tsx";

type Node = Nodes["nodes"][number];
type Line = Devices["nodes"][number]["lines"][number] & { node: string; simulated: boolean; known: boolean };

const EVERY = { everyMs: 2000 };

const hostedBy = ({ workflows }: Node) => [
  ...new Set(
    workflows
      .filter(({ name, keyed }) => !(keyed && name.startsWith("trigger:")))
      .map(({ name, version }) => (version === undefined ? name : `${name} ${version}`)),
  ),
];

/** Stands for a state that was read earlier, and cannot be read now. */
const UNKNOWN = (
  <span class="pill idle">
    <Icon name="question" />
    Unknown
  </span>
);

function NodeCard({ node, known }: { node: Node; known: boolean }) {
  const { name, draining, busy, slots, runs, startedAt, labels, devices } = node;
  const lists = { Hosts: hostedBy(node), Labels: labelPairs(labels), Devices: devices };
  return (
    <section class="card summary" aria-label={name}>
      <h2>
        <Icon name="nodes" />
        <span class="name">{name}</span>
        {known ? (
          <StatusPill status={draining ? "waiting" : "done"}>{draining ? "Draining" : "Ready"}</StatusPill>
        ) : (
          UNKNOWN
        )}
      </h2>
      {known && (
        <Figures
          items={{
            "At work": `${whole(busy)} of ${whole(slots)}`,
            Runs: whole(runs),
            Up: duration(Date.now() - startedAt),
          }}
        />
      )}
      <dl class="lists">
        {Object.entries(lists).map(
          ([what, words]) =>
            words.length > 0 && (
              <div key={what}>
                <dt>{what}</dt>
                <dd>
                  <Tags words={words} />
                </dd>
              </div>
            ),
        )}
      </dl>
    </section>
  );
}

const WAITING: Column<Absences["waiting"][number]>[] = [
  { name: "Run", class: "clipped", cell: ({ runId }) => <RunLink id={runId} /> },
  { name: "Executor", class: "wide clipped", cell: ({ path }) => path },
  {
    name: "Needs a node with",
    class: "main",
    cell: ({ place, workflow }) => <Tags words={[...placeWords(place), `workflow ${workflow}`]} />,
  },
];

const LINES: Column<Line>[] = [
  { name: "Line", cell: ({ name }) => <code>{name}</code> },
  { name: "Kind", class: "wide", cell: ({ kind }) => kind },
  { name: "Node", class: "wide clipped", cell: ({ node }) => node },
  { name: "Used by", class: "wide clipped", cell: ({ owners }) => owners.join(", ") || NOTHING },
  { name: "Value", class: "clipped", cell: ({ value }) => <code>{inline(value, 40)}</code> },
  {
    name: "State",
    cell: ({ error, simulated, known }) =>
      !known ? (
        UNKNOWN
      ) : (
        <>
          <StatusPill status={error ? "failed" : "done"}>
            {error ? "Out of reach" : simulated ? "Simulated" : "Ready"}
          </StatusPill>
          {error && <small>{error}</small>}
        </>
      ),
  },
];

function WaitingWork() {
  const paging = usePaging();
  const { data, error } = useResource<Absences>(withQuery("waiting", { cursor: paging.cursor }), EVERY);
  const isPaged = paging.cursor !== undefined || data?.next !== undefined;
  const none = isPaged ? "Nothing on this page is waiting for one." : "Nothing is waiting for one.";
  return (
    <Card title="Waiting for a node or a device">
      {!data || error ? (
        <Pending error={error && "What is waiting cannot be read now."} />
      ) : data.waiting.length > 0 ? (
        <Table
          label="Waiting work"
          columns={WAITING}
          rows={data.waiting}
          keyOf={({ runId, path }) => `${runId}\n${path}`}
        />
      ) : (
        <p class="padded muted">{none}</p>
      )}
      {isPaged && <Pager paging={paging} next={data?.next} />}
    </Card>
  );
}

export function NodesPage() {
  const { data, error } = useResource<Nodes>("nodes", EVERY);
  const devices = useResource<Devices>("devices", EVERY);
  const known = error === undefined;
  const lines = (devices.data?.nodes ?? []).flatMap(({ node, simulated, lines }) =>
    lines.map((line) => ({ ...line, node, simulated, known: known && devices.error === undefined })),
  );

  return (
    <>
      <Heading
        title="Nodes"
        below={
          data && (known ? `${counted(data.nodes.length, "node")} alive` : "Which nodes are alive is not known now.")
        }
      />
      {!data && <Pending error={error} />}
      {known && data?.nodes.length === 0 && (
        <div class="card">
          <Empty icon="nodes" title="No node is alive">
            Start one with <code>troupe node workflow.ts</code>
          </Empty>
        </div>
      )}
      <div class="grid">
        {data?.nodes
          .toSorted((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }))
          .map((node) => (
            <NodeCard key={node.id} node={node} known={known} />
          ))}
      </div>
      <WaitingWork />
      {lines.length > 0 && (
        <Card title="Devices">
          <Table
            label="Lines"
            columns={LINES}
            rows={lines}
            keyOf={({ node, name, kind }) => `${node} ${name} ${kind}`}
          />
        </Card>
      )}
    </>
  );
}
