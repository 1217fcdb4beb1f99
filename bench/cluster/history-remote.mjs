// What crosses the bus when an executor with a growing state is not on its run's owner.
import { deepEqual, equal, ok } from "node:assert/strict";
import { connect } from "nats";
import { storedBytes } from "../systems/troupe.mjs";
import { workloads } from "../workloads.mjs";
import { nodesOf, startNode, startOwned } from "./nodes.mjs";
import { programs, WORKER } from "./programs.mjs";
import { until } from "./timing.mjs";

/** Counts the bytes of message bodies until `stop`. */
async function listen({ url }) {
  const connection = await connect({ servers: url });
  const bytes = { bus: 0, all: 0 };
  connection.subscribe("troupe.*.*.bus.>", { callback: (_error, { data }) => (bytes.bus += data.length) });
  connection.subscribe(">", { callback: (_error, { data }) => (bytes.all += data.length) });
  await connection.flush();
  return { bytes, stop: () => connection.drain() };
}

export async function measure({ client, store, size }) {
  const owner = await startNode(store, "owner", ["remoteHistory"]);
  const { bytes, stop } = await listen(store);
  let run, worker;

  await workloads.history.pass(async (input) => {
    run = await startOwned(client, programs.remoteHistory(), input);
    worker = await startNode(store, "worker", ["remoteHistory"], WORKER);
    // A client that followed the run would add its own reads to the traffic.
    await until(async () => (await worker.ask("steps")) >= size);
    return run.output();
  }, size);
  await stop();

  const history = await run.history();
  deepEqual(nodesOf(history, "run.claimed"), ["owner"], "The run changed its owner.");
  deepEqual(nodesOf(history, "executor.completed"), Array(size).fill("worker"), "A step was not the worker's.");
  equal(await worker.ask("steps"), size, "Steps were skipped or repeated.");
  await Promise.all([owner.stop(), worker.stop()]);

  const payload = workloads.history.payloadBytes(size);
  // Random base64 cannot be sent in less.
  ok(bytes.bus >= payload * 0.75, "The subscriber missed messages.");
  const recordBytes = await storedBytes(store);
  return {
    busBytesPerStep: bytes.bus / size,
    busRatio: bytes.bus / payload,
    trafficRatio: bytes.all / payload,
    recordBytes,
    recordRatio: recordBytes / payload,
  };
}
