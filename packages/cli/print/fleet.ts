import type { FleetNode } from "#troupe";
import { labelPairs } from "../flags/node.ts";
import { counted, listed, printable, table, timeOf } from "./text.ts";

const HEADINGS = ["DOMAIN", "NODE", "STATE", "LAST SEEN", "OUTGOING", "INCOMING", "LABELS", "DEVICES", "WORKFLOWS"];

const withVersion = (name: string, version: string | number | undefined) =>
  version === undefined ? name : `${name}@${version}`;

/** Triggers' actors and outposts, whose names have a colon, are only parts of the others. */
const hostedNames = ({ workflows }: FleetNode) =>
  workflows
    .filter(({ name, keyed }) => !(keyed && name.includes(":")))
    .map((each) => withVersion(each.name, each.version));

const rowOf = (node: FleetNode) => [
  node.domain === "_" ? "-" : node.domain,
  node.name,
  (node.online ? "online" : "offline") + (node.stranded ? ", stranded runs" : ""),
  timeOf(node.lastSeenAt),
  node.outbox.messages,
  node.outbox.incoming,
  listed(labelPairs(node.labels)),
  listed(node.devices),
  listed(hostedNames(node)),
];

function strandedIn({ domain, stranded = [] }: FleetNode): string[] {
  return stranded.map(({ workflow, version, runs }) => {
    const what = `${counted(runs, "run")} of ${withVersion(workflow, version)}`;
    return printable(`Stranded${domain === "_" ? "" : ` in ${domain}`}: no live node has the code for ${what}.`);
  });
}

export function describeFleet(nodes: FleetNode[]): string {
  if (nodes.length === 0) return "No nodes.";
  const stranded = [...new Set(nodes.flatMap(strandedIn))];
  return [table([HEADINGS, ...nodes.map(rowOf)]), ...(stranded.length > 0 ? ["", ...stranded] : [])].join("\n");
}
