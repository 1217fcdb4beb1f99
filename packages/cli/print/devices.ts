import type { LineChange, NodeDevices } from "#troupe";
import type { LineStatus } from "#troupe/internal";
import { listed, printable, table } from "./text.ts";

const HEADINGS = ["NODE", "NAME", "KIND", "VALUE", "OWNERS", "STATE", "COUNTS"];

export const describeChange = ({ name, value, cause }: LineChange): string =>
  printable(`${name} = ${JSON.stringify(value)} (${cause})`);

const holds = (device: string, { name }: LineStatus) => name === device || name.replace(/:\d+$/, "") === device;

function rowsOf({ node, simulated, devices, lines }: NodeDevices): string[][] {
  const sound = simulated ? "simulated" : "open";
  const held = lines.map(({ name, kind, value, owners, error, counts }) => [
    ...[node, name, kind, value === undefined ? "-" : JSON.stringify(value), listed(owners)],
    error === undefined ? sound : `lost: ${error}`,
    listed(Object.entries(counts).map(([problem, count]) => `${problem} ${count}`)),
  ]);
  const unused = devices.filter(({ name }) => !lines.some((line) => holds(name, line)));
  return [...held, ...unused.map(({ group, name }) => [node, name, group, "-", "-", sound, "-"])];
}

export const describeDevices = (all: NodeDevices[]): string =>
  all.length > 0 ? table([HEADINGS, ...all.flatMap(rowsOf)]) : "No live node has devices.";
