// A node. It hosts the programs that it is given, and does what its parent asks.
import { equal } from "node:assert/strict";
import { open } from "../../dist/packages/troupe/index.js";
import { holdings, peakMiB } from "../memory.mjs";
import { tally } from "../work.mjs";
import { workloads } from "../workloads.mjs";
import { inFlight, programs, served } from "./programs.mjs";
import { timed } from "./timing.mjs";

process.on("disconnect", () => process.exit());
const { hosts, options, workflowOptions } = JSON.parse(process.argv[2]);
const hosted = Object.fromEntries(hosts.map((name) => [name, programs[name](workflowOptions)]));
const troupe = await open(options);
await troupe.host(...Object.values(hosted));

const requests = {
  steps: () => tally.steps,
  mostInFlight: () => inFlight.most,
  close: () => troupe.close(),
  memory: holdings,
  peak: peakMiB,
  served: () => served,

  async timeMany(runs) {
    const before = tally.steps;
    const run = async (input) => (await troupe.start(hosted.count, input)).output();
    const ms = await timed(() => workloads.many.pass(run, runs));
    equal(tally.steps - before, workloads.many.steps(runs), "Steps were skipped or repeated.");
    return ms;
  },

  /** From hosting the workflow until this step begins, which never ends unless `goOn`. */
  async timeToStep({ name, step, goOn }) {
    const startedAt = performance.now();
    await new Promise((reached, failed) => {
      const onStep = (n) => (n === step ? new Promise((next) => (reached(), goOn && next())) : undefined);
      troupe.host(programs.tally({ name, onStep })).catch(failed);
    });
    return performance.now() - startedAt;
  },

  timeCall: ({ key, expected }) => timed(async () => equal(await troupe.call(hosted.counter, { key }), expected)),
};

process.on("message", async ({ request, argument }) => process.send({ value: await requests[request](argument) }));
process.send({});
