// What runs that wait on timers and questions cost a node.
import { equal, ok } from "node:assert/strict";
import { serverMiB } from "../memory.mjs";
import { median } from "../statistics.mjs";
import { inLanes } from "../work.mjs";
import { workloads } from "../workloads.mjs";
import { startNode, untilIdle } from "./nodes.mjs";
import { DAY_MS, programs } from "./programs.mjs";
import { timed, until } from "./timing.mjs";

const STARTS_IN_FLIGHT = 256;
const PASSES = 5;
const SPOT_CHECKS = 100;

const idOf = (n) => `parked-${n}`;

async function fill(client, node, size) {
  const graph = programs.park();
  const before = await node.ask("steps");
  await inLanes(size, STARTS_IN_FLIGHT, (n) => client.start(graph, n, { id: idOf(n) }));
  await until(async () => (await node.ask("steps")) - before >= size);
  await untilIdle(client);
}

async function check(client, size) {
  equal((await client.runs({ workflow: "park", status: "waiting" })).length, size, "Not every run is waiting.");
  // An odd stride meets both kinds.
  for (let n = 0; n < size; n += Math.floor(size / SPOT_CHECKS) | 1) {
    const run = client.run(idOf(n));
    const { questions, waiting, createdAt } = await run.status();
    if (n % 2 === 0) ok(waiting[0].until >= createdAt + DAY_MS, "A run has lost its timer.");
    else {
      await run.answer(questions[0].id, 1);
      equal(await run.output(), n + 1);
    }
  }
}

/** The median time of "many" on each node. They take turns, so that a machine's drift reaches both alike. */
async function timeMany(nodes, runs) {
  const times = nodes.map(() => []);
  for (let pass = 0; pass < PASSES; pass++) {
    for (const [index, node] of nodes.entries()) times[index].push(await node.ask("timeMany", runs));
  }
  return times.map(median);
}

export async function measure({ client, store, controlStore, size, scale }) {
  const runs = Math.max(1, Math.round(workloads.many.size * scale));
  const node = await startNode(store, "node", ["count", "park"]);
  const control = await startNode(controlStore, "control", ["count", "park"]);
  const [beforeMs] = await timeMany([node, control], runs);

  await untilIdle(client);
  const before = await node.ask("memory");
  const fillMs = await timed(() => fill(client, node, size));
  const after = await node.ask("memory");
  const server = serverMiB(store.pid);

  const [parkedMs, controlMs] = await timeMany([node, control], runs);
  await check(client, size);
  return {
    fillMs,
    addedHeapMiB: after.heapMiB - before.heapMiB,
    addedRssMiB: after.rssMiB - before.rssMiB,
    serverMiB: server,
    beforeMs,
    controlMs,
    parkedMs,
    slowdownPercent: (parkedMs / controlMs - 1) * 100,
  };
}
