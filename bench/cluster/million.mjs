// What a store with very many queued runs costs those who list it, a node, and another tenant.
import { equal } from "node:assert/strict";
import { median } from "../statistics.mjs";
import { inLanes } from "../work.mjs";
import { startNode } from "./nodes.mjs";
import { programs } from "./programs.mjs";
import { timed, until } from "./timing.mjs";

const STARTS_IN_FLIGHT = 512;
const FEW = 10_000;
/** NATS gets this share of the size. */
const NATS_SHARE = 0.2;
const CUSTOMERS = 100;
const PAGE = 50;
const PAGES = 101;
const TURNS_BEFORE = 100;

async function timePages(client, filterOf) {
  const times = [];
  for (let pass = 0; pass < 2 * PAGES; pass++)
    times.push(await timed(async () => equal((await client.runs({ ...filterOf(pass), limit: PAGE })).length, PAGE)));
  return median(times.slice(PAGES));
}

export async function measure({ client, store, size: embeddedSize }) {
  const size = Math.max(store.url ? embeddedSize * NATS_SHARE : embeddedSize, 2 * FEW);
  const graph = programs.queued();
  const customer = (n) => ({ customer: `customer-${n % CUSTOMERS}` });
  const fill = async (from, until) => {
    const start = (n) => client.start(graph, "big", { detach: true, tenant: "big", tags: customer(from + n) });
    const fillMs = await timed(() => inLanes(until - from, STARTS_IN_FLIGHT, start));
    const indexMs = await timed(async () => equal(await client.count(), until));
    const tagMs = await timePages(client, (pass) => ({ tags: customer(pass) }));
    return { fillMs, indexMs, tagMs, statusMs: await timePages(client, () => ({ status: "running" })) };
  };
  const few = await fill(0, FEW);
  const many = await fill(FEW, size);

  const node = await startNode(store, "node", ["queued"]);
  await until(async () => (await node.ask("served")).length >= TURNS_BEFORE);
  await client.start(graph, "small", { detach: true, tenant: "small" });
  const before = (await node.ask("served")).length;
  await until(async () => (await node.ask("served")).includes("small"));
  return {
    runs: size,
    fillMs: many.fillMs,
    indexMs: many.indexMs,
    fewTagMs: few.tagMs,
    tagMs: many.tagMs,
    tagRatio: many.tagMs / few.tagMs,
    fewStatusMs: few.statusMs,
    statusMs: many.statusMs,
    statusRatio: many.statusMs / few.statusMs,
    turns: Math.max((await node.ask("served")).indexOf("small") - before, 0),
    nodeMiB: await node.ask("peak"),
  };
}
