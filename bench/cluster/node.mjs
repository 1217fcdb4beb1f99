// A node. It hosts the programs that it is given, and does what its parent asks.
import { equal } from "node:assert/strict";
import { setImmediate as nextTurn } from "node:timers/promises";
import { open } from "../../dist/packages/troupe/index.js";
import { tally } from "../work.mjs";
import { workloads } from "../workloads.mjs";
import { inFlight, programs } from "./programs.mjs";
import { timed } from "./timing.mjs";

const MIB = 2 ** 20;

process.on("disconnect", () => process.exit());
const { hosts, options } = JSON.parse(process.argv[2]);
const hosted = Object.fromEntries(hosts.map((name) => [name, programs[name]()]));
const troupe = await open(options);
await troupe.host(...Object.values(hosted));

const requests = {
  steps: () => tally.steps,
  mostInFlight: () => inFlight.most,
  close: () => troupe.close(),

  async memory() {
    // What one collection finalises is freed by the next.
    for (let round = 0; round < 3; round++) await nextTurn(globalThis.gc());
    const { heapUsed, rss } = process.memoryUsage();
    return { heapMiB: heapUsed / MIB, rssMiB: rss / MIB };
  },

  async timeMany(runs) {
    const before = tally.steps;
    const run = async (input) => (await troupe.start(hosted.count, input)).output();
    const ms = await timed(() => workloads.many.pass(run, runs));
    equal(tally.steps - before, workloads.many.steps(runs), "Steps were skipped or repeated.");
    return ms;
  },

  timeCall: ({ key, expected }) => timed(async () => equal(await troupe.call(hosted.counter, { key }), expected)),
};

process.on("message", async ({ request, argument }) => process.send({ value: await requests[request](argument) }));
process.send({});
