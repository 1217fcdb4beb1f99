// One sample: one workload on one system, in a process of its own and on an empty store.
import { equal } from "node:assert/strict";
import { cpuMsOf } from "./cpu.mjs";
import { peakMiB, serverMiB } from "./memory.mjs";
import { sum, tally } from "./work.mjs";
import { workloads } from "./workloads.mjs";

const { module, options, store, workload: name, scale, spawnedAt } = JSON.parse(process.argv[2]);
const workload = workloads[name];
const system = await import(`./systems/${module}.mjs`);
const { run, close } = await system.open(workload.program, store, options);

async function pass(size) {
  const before = tally.steps;
  await workload.pass(run, size);
  equal(tally.steps - before, workload.steps(size), "Steps were skipped or repeated.");
}

const warmSize = Math.max(1, Math.round(workload.size * scale));
const size = workload.cold ? 1 : warmSize * (workload.growth ?? 1);
if (!workload.cold) await pass(warmSize);

// This clock is the same in every process.
const startedAt = workload.cold ? BigInt(spawnedAt) : process.hrtime.bigint();
const serversCpuMs = () => sum((store.pids ?? []).map(cpuMsOf));
const [cpuBefore, serversBefore] = [process.cpuUsage(), serversCpuMs()];
await pass(size);
const { user, system: inKernel } = process.cpuUsage(cpuBefore);
const ms = Number(process.hrtime.bigint() - startedAt) / 1e6;

const sample = { ms, stepsPerSecond: (workload.steps(size) * 1000) / ms, peakMiB: peakMiB() };
sample.cpuMsEach = (user + inKernel) / 1000 / size;
if (store.pids) sample.serversCpuMsEach = (serversCpuMs() - serversBefore) / size;
if (store.pid) sample.serverMiB = serverMiB(store.pid);
await close();

if (workload.payloadBytes) {
  // The store holds two runs of the same size.
  sample.recordBytes = (await system.storedBytes(store)) / 2;
  sample.recordRatio = sample.recordBytes / workload.payloadBytes(size);
}
process.send(sample, () => process.exit());
