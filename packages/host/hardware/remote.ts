import { setTimeout as delay } from "node:timers/promises";
import {
  type StatusReport,
  type DevicesStatus,
  type LineChange,
  type LineValue,
  readStatusReport,
  requestSet,
} from "#actors/hardware";
import { quote, storage, TroupeError } from "#core";
import type { Troupe } from "#runtime";

export interface NodeDevices extends DevicesStatus {
  node: string;
}

export interface WatchDevicesOptions {
  signal?: AbortSignal;
  /** Hears how many changes of a node went by unseen. */
  onGap?: (node: string, missed: number) => void;
}

const POLL_MS = 50;
/** A node that has just started has yet to post its first status report. */
const FIRST_REPORT_POLLS = 20;

async function reports(troupe: Troupe): Promise<(StatusReport & { node: string })[]> {
  const store = troupe.service(storage);
  const owners = new Map(
    (await troupe.nodes()).filter(({ devices }) => devices.length > 0).map((node) => [node.name, node]),
  );
  const read = async ({ name, startedAt }: { name: string; startedAt: number }) => {
    for (let polls = 0; polls < FIRST_REPORT_POLLS; polls++, await delay(POLL_MS)) {
      const report = await readStatusReport(store, name);
      if (report && report.startedAt >= startedAt) return [{ ...report, node: name }];
      if (Date.now() - startedAt > 10_000) break;
    }
    return [];
  };
  return (await Promise.all([...owners.values()].map(read))).flat();
}

export async function listDevices(troupe: Troupe): Promise<NodeDevices[]> {
  return (await reports(troupe)).map(({ node, status }) => ({ node, ...status }));
}

export async function setDevice(troupe: Troupe, name: string, value: unknown, node?: string): Promise<LineValue> {
  const device = name.replace(/:\d+$/, "");
  const all = (await reports(troupe)).filter((each) => node === undefined || each.node === node);
  const owners = all.filter(({ status }) => status.devices.some((each) => [device, name].includes(each.name)));
  const [owner, second] = owners.filter(({ status }) => status.simulated);
  if (owner && second) {
    const nodes = owners.map((each) => quote(each.node)).join(", ");
    throw new TroupeError("INVALID_ARGUMENT", `Several nodes have ${quote(device)}: ${nodes}. Name one.`);
  }
  if (owner) return requestSet(troupe.service(storage), owner.node, { session: owner.session, name, value });
  if (owners.length > 0)
    throw new TroupeError("INVALID_ARGUMENT", `${quote(device)} is real. Only simulated devices can be set.`);
  const known = [...new Set(all.flatMap(({ status }) => status.devices.map((each) => each.name)))];
  const which = node === undefined ? "No live node" : `No live node named ${quote(node)}`;
  throw new TroupeError(
    "UNKNOWN_DEVICE",
    `${which} has a device ${quote(device)}. There are: ${known.join(", ") || "none"}.`,
  );
}

/** Gives each line's present value, with the cause `now`, and then its changes. */
export async function* watchDevices(troupe: Troupe, { signal, onGap }: WatchDevicesOptions = {}) {
  const store = troupe.service(storage);
  const seen = new Map<string, { session: string; seq: number }>();
  const news = function* (node: string, { session, status }: StatusReport): Generator<LineChange & { node: string }> {
    const known = seen.get(node);
    const after = known?.session === session ? known.seq : 0;
    const fresh = status.changes.filter(({ seq }) => seq > after);
    seen.set(node, { session, seq: fresh.at(-1)?.seq ?? after });
    if (fresh[0] && fresh[0].seq > after + 1) onGap?.(node, fresh[0].seq - after - 1);
    for (const change of fresh) yield { node, ...change };
  };

  for (const { node, session, status } of await reports(troupe)) {
    const seq = status.changes.at(-1)?.seq ?? 0;
    seen.set(node, { session, seq });
    for (const { name, value } of status.lines) {
      if (value !== undefined) yield { node, seq, at: Date.now(), name, value, cause: "now" };
    }
  }
  for (let polls = 1; !signal?.aborted; polls++) {
    await delay(POLL_MS);
    // A node that has left is still read: its last status report shows its outputs going safe.
    for (const node of seen.keys()) {
      const report = await readStatusReport(store, node);
      if (report) yield* news(node, report);
    }
    if (polls % 10 === 0) for (const report of await reports(troupe)) yield* news(report.node, report);
  }
}
