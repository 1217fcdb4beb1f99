// How long a run stands still when its owner is killed, and when its worker is.
import { deepEqual, equal, ok } from "node:assert/strict";
import { randomInt } from "node:crypto";
import { nodesOf, startNode, startOwned } from "./nodes.mjs";
import { programs, WORKER } from "./programs.mjs";

const STEPS = 150;
const INPUT = { n: 0, until: STEPS };

/** Kills the one of `nodes` that is running the steps, and times the next step that another stores. */
async function killMidway(run, nodes) {
  const killAfter = randomInt(40, 90);
  let steps = 0;
  let victim, killedAt, ms;
  for await (const { type, node } of run.events()) {
    if (type !== "executor.completed") continue;
    if (++steps === killAfter) {
      victim = nodes.find(({ name }) => name === node);
      killedAt = performance.now();
      await victim.kill();
    } else if (victim && node !== victim.name) ms ??= performance.now() - killedAt;
  }
  equal(await run.output(), STEPS);
  equal(steps, STEPS, "Steps were lost or stored twice.");
  ok(ms, "The run ended before the kill.");
  const history = await run.history();
  const moves = nodesOf(history, "executor.completed").filter((node, index, all) => node !== all[index - 1]);
  deepEqual(moves.slice(0, -1), [victim.name], "The killed node was not the only one at work.");
  return { ms, victim, owners: nodesOf(history, "run.claimed") };
}

async function killOwner(client, store) {
  const nodes = await Promise.all(["a", "b"].map((name) => startNode(store, name, ["ticks"])));
  const { ms, victim, owners } = await killMidway(await client.start(programs.ticks(), INPUT), nodes);
  const survivor = nodes.find((node) => node !== victim);
  deepEqual(owners, [victim.name, survivor.name], "The killed node was not the owner.");
  await survivor.stop();
  return ms;
}

async function killWorker(client, store) {
  await startNode(store, "owner", ["remoteTicks"]);
  const run = await startOwned(client, programs.remoteTicks(), INPUT);
  const workers = await Promise.all(["c", "d"].map((name) => startNode(store, name, ["remoteTicks"], WORKER)));
  const { ms, owners } = await killMidway(run, workers);
  deepEqual(owners, ["owner"], "The run changed its owner.");
  return ms;
}

export async function measure({ client, store }) {
  return { ownerMs: await killOwner(client, store), workerMs: await killWorker(client, store) };
}
