import type { Fleet } from "#server/shapes";
import { domain as shownDomain, withQuery } from "../data/client.ts";
import { counted, labelPairs, NOTHING, whole } from "../data/format.ts";
import { link } from "../data/router.ts";
import { useResource } from "../data/use-resource.ts";
import { Empty, Heading, Notice, Pending, StatusPill, Tags, When } from "../parts/page.tsx";
import { type Column, Table } from "../parts/table.tsx";

type Node = Fleet["nodes"][number];

const withVersion = (name: string, version: Node["workflows"][number]["version"]) =>
  version === undefined ? name : `${name} ${version}`;

/** Triggers' actors and outposts, whose names have a colon, are only parts of the others. */
const hostedBy = ({ workflows }: Node) => [
  ...new Set(
    workflows
      .filter(({ name, keyed }) => !(keyed && name.includes(":")))
      .map(({ name, version }) => withVersion(name, version)),
  ),
];

const strandedIn = ({ domain, stranded = [] }: Node) =>
  stranded.map(({ workflow, version, runs }) => {
    const what = `${counted(runs, "run")} of ${withVersion(workflow, version)}`;
    return `No live node${domain === "_" ? "" : ` of ${domain}`} has the code for ${what}.`;
  });

/** The domain goes before the `#`, so that every page and link after it keeps to that domain. */
const pageIn = (domain: string, own: string, section: string) =>
  (domain === own ? "" : withQuery("./", { domain })) + link(section);

const columnsAt = (own: string): Column<Node>[] => [
  {
    name: "Node",
    class: "main",
    cell: ({ name, domain }) => (
      <>
        {name}
        {domain !== name && domain !== "_" && <small>in {domain}</small>}
      </>
    ),
  },
  {
    name: "State",
    cell: ({ online, stranded }) => (
      <>
        <StatusPill status={online ? "done" : "failed"}>{online ? "Online" : "Offline"}</StatusPill>{" "}
        {stranded && <StatusPill status="failed">Stranded runs</StatusPill>}
      </>
    ),
  },
  { name: "Last seen", cell: ({ lastSeenAt }) => <When time={lastSeenAt} /> },
  { name: "Labels", class: "wide", cell: ({ labels }) => <Tags words={labelPairs(labels)} /> },
  { name: "Workflows", class: "wide", cell: (node) => <Tags words={hostedBy(node)} /> },
  { name: "Outgoing", class: "wide", cell: ({ outbox }) => whole(outbox.messages) },
  {
    name: "Incoming",
    class: "wide",
    cell: ({ outbox, domain }) => (domain === own ? NOTHING : whole(outbox.incoming)),
  },
  {
    name: "Open",
    cell: ({ name, domain }) => (
      <>
        <a href={pageIn(domain, own, "runs")} aria-label={`Runs of ${name}`}>
          Runs
        </a>
        {" · "}
        <a href={pageIn(domain, own, "nodes")} aria-label={`Devices of ${name}`}>
          Devices
        </a>
      </>
    ),
  },
];

/** Stands over every page while it shows another domain's store. */
export const OtherDomain = () =>
  shownDomain === undefined ? null : (
    <Notice tone="running">
      You are looking at the store of <strong>{shownDomain}</strong>.{" "}
      <a href={`./${link("fleet")}`}>Back to the fleet</a>
    </Notice>
  );

export function FleetPage() {
  const { data, error } = useResource<Fleet>("fleet", { everyMs: 3000 });
  const nodes = data?.nodes ?? [];
  const offline = nodes.filter(({ online }) => !online).length;
  return (
    <>
      <Heading title="Fleet" below={data && `${counted(nodes.length, "node")}, ${whole(offline)} offline`} />
      {!data && <Pending error={error} />}
      {[...new Set(nodes.flatMap(strandedIn))].map((problem) => (
        <Notice key={problem} tone="failed">
          {problem}
        </Notice>
      ))}
      {data && (
        <div class="card">
          {nodes.length > 0 ? (
            <Table
              label="Fleet"
              columns={columnsAt(data.domain)}
              rows={nodes}
              keyOf={({ domain, name }) => `${domain} ${name}`}
            />
          ) : (
            <Empty icon="fleet" title="No node has been seen">
              Start one with <code>troupe node workflow.ts</code>
            </Empty>
          )}
        </div>
      )}
    </>
  );
}
