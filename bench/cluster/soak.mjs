// Whether nodes, a client or the server hold on to more and more under a steady, mixed load.
import { equal, rejects } from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { connect } from "nats";
import { holdings, serverMiB } from "../memory.mjs";
import { median } from "../statistics.mjs";
import { range, sum } from "../work.mjs";
import { startNode, untilIdle } from "./nodes.mjs";
import { programs } from "./programs.mjs";

const HOSTED = ["count", "fan", "nap", "counter"];
const ROUNDS = 30;
const BATCHES_PER_SECOND = 4;
const KEYS = 50;
/** Rounds that are compared: the first five after five of warming up, and the last five. */
const [EARLY, LATE] = [[5, 10], [-5]];

/** One of each thing that a client does. */
function batchOn(client, workflowOptions) {
  const [count, fan, nap, counter] = HOSTED.map((name) => programs[name](workflowOptions));
  const totals = new Array(KEYS).fill(0);

  async function followed() {
    const run = await client.start(count, { n: 0, until: 10 });
    let steps = 0;
    for await (const { type } of run.events()) steps += Number(type === "executor.completed");
    equal(steps, 10);
  }
  async function wide() {
    equal(await (await client.start(fan, range(0, 20))).output(), 210);
  }
  async function asked(n) {
    const run = await client.start(nap, n);
    await client.run(run.id).history();
    for await (const { type, questionId } of run.events())
      if (type === "question.asked") await run.answer(questionId, 1);
    equal(await run.output(), n + 1);
  }
  async function cancelled() {
    const run = await client.start(nap, 0);
    await run.settled();
    await run.cancel();
    await rejects(run.output(), { code: "CANCELLED" });
  }
  async function keyed(key) {
    const expected = ++totals[key];
    equal(await client.call(counter, { key: `key-${key}` }), expected);
  }
  const kinds = [followed, wide, asked, cancelled, (n) => keyed(n % KEYS)];
  return (n) => Promise.all(kinds.map((kind) => kind(n)));
}

/** With `retainMs`, the nodes erase the runs by themselves, and nothing is pruned. */
export async function measure({ client, store, size: seconds }, retainMs) {
  const workflowOptions = retainMs === undefined ? undefined : { retainMs };
  const nodes = [];
  for (const name of ["a", "b"]) nodes.push(await startNode(store, name, HOSTED, {}, workflowOptions));
  const connection = await connect({ servers: store.url });
  const manager = await connection.jetstreamManager();
  const batch = batchOn(client, workflowOptions);

  const rounds = [];
  let batches = 0;
  for (const round of range(1, ROUNDS)) {
    const underWay = [];
    while (batches < (seconds * BATCHES_PER_SECOND * round) / ROUNDS) {
      underWay.push(batch(batches++));
      await delay(1000 / BATCHES_PER_SECOND);
    }
    await Promise.all(underWay);
    if (retainMs === undefined) await client.prune({ status: ["done", "cancelled"] });
    await untilIdle(client);

    const processes = [await holdings(), await nodes[0].ask("memory"), await nodes[1].ask("memory")];
    const total = (figure) => sum(processes.map((held) => held[figure]));
    const { consumers } = await manager.getAccountInfo();
    const sample = { heapMiB: total("heapMiB"), rssMiB: total("rssMiB"), handles: total("handles"), consumers };
    rounds.push({ ...sample, serverMiB: serverMiB(store.pid), storedRuns: await client.count() });
    console.error(`round ${round} of ${ROUNDS}: ${JSON.stringify(rounds.at(-1))}`);
  }
  await connection.close();

  const typical = (span, figure) => median(rounds.slice(...span).map((round) => round[figure]));
  const added = (figure) => typical(LATE, figure) - typical(EARLY, figure);
  return {
    batches,
    addedHeapMiB: added("heapMiB"),
    addedRssMiB: added("rssMiB"),
    addedHandles: added("handles"),
    addedConsumers: added("consumers"),
    addedServerMiB: added("serverMiB"),
    storedRuns: rounds.at(-1).storedRuns,
  };
}
