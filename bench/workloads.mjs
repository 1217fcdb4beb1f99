import { deepStrictEqual } from "node:assert";
import { prose, REPLY, TOOL_CALLS } from "./agent/job.mjs";
import { digest, entry, ENTRY_LENGTH, inLanes, range, tally } from "./work.mjs";

const TROUPE = ["troupe-embedded", "troupe-nats", "troupe-nats-sync"];
const ENGINES = [...TROUPE, "langgraph", "langgraph-full", "dbos"];
const FLOORS = ["floor-lmdb", "floor-jetstream", "floor-jetstream-request", "floor-jetstream-sync"];

const STEPS_PER_RUN = 10;
const RUNS_IN_FLIGHT = 64;

async function count(run, from, steps) {
  deepStrictEqual(await run({ n: from, until: from + steps }), from + steps);
}

const chain = {
  program: "count",
  systems: [...ENGINES, "mastra", "troupe-deployed", ...FLOORS, "floor-deployed"],
  size: 1000,
  shows: ["stepsPerSecond"],
  steps: (size) => size,
  pass: (run, size) => count(run, 0, size),
};

const many = {
  ...chain,
  systems: [...chain.systems, "troupe-observed"],
  size: 500,
  shows: ["stepsPerSecond", "peakMiB", "serverMiB", "cpuMsEach", "serversCpuMsEach"],
  steps: (runs) => runs * STEPS_PER_RUN,
  pass: (run, runs) => inLanes(runs, RUNS_IN_FLIGHT, (index) => count(run, index * STEPS_PER_RUN, STEPS_PER_RUN)),
};

const fan = {
  program: "fan",
  systems: [...ENGINES, "mastra"],
  size: 1000,
  shows: ["ms"],
  steps: (items) => items,
  pass: async (run, items) => deepStrictEqual(await run(range(0, items)), (items * (items + 1)) / 2),
};

const history = (window) => ({
  program: "history",
  systems: [...ENGINES, "langgraph-delta"],
  size: 500,
  shows: ["recordBytes", "recordRatio"],
  steps: (size) => size,
  payloadBytes: (size) => size * ENTRY_LENGTH,
  async pass(run, size) {
    // Each pass has entries of its own, so that no store gains by having seen them.
    const n = tally.steps;
    const keep = Math.min(window, size);
    const expected = digest(range(n + size - keep, keep).map(entry));
    deepStrictEqual(await run({ n, until: n + size, keep }), expected);
  },
});

const agent = {
  program: "agent",
  systems: ["troupe-embedded", "ai-sdk", "floor-fetch"],
  size: 300,
  shows: ["cpuMsEach"],
  steps: (jobs) => jobs * TOOL_CALLS,
  pass: (run, jobs) => {
    const first = tally.steps;
    return inLanes(jobs, 50, async (job) => deepStrictEqual(await run(prose(`job ${first + job}`)), [REPLY, REPLY]));
  },
};

/** Calls to keyed counters. Each key must give every number up to its count of calls, once. */
const keyed = (size, keys, inFlight, program = "counter") => ({
  program,
  systems: ["troupe-embedded", "troupe-deployed"],
  size,
  shows: ["stepsPerSecond"],
  steps: (calls) => calls,
  async pass(run, calls) {
    const [first, totals] = [tally.steps, range(0, keys).map(() => [])];
    await inLanes(calls, inFlight, async (call) => totals[call % keys].push(await run(`${first}-${call % keys}`)));
    for (const own of totals)
      deepStrictEqual(
        own.sort((a, b) => a - b),
        range(1, own.length),
      );
  },
});

const base = {
  chain,
  "pure-chain": { ...chain, program: "pureCount", systems: TROUPE },
  many,
  fan,
  history: history(Infinity),
  "history-window": history(50),
};

const tenfold = Object.entries(base).map(([name, workload]) => [
  `${name}-x10`,
  { ...workload, systems: ["troupe-embedded"], shows: ["ms"], payloadBytes: undefined, growsFrom: name, growth: 10 },
]);

/**
 * Each is a file in cluster/. `once` takes one sample whatever `--repeats` says, `controlStore` starts a second
 * server, and `onlyByName` leaves it out unless `--only` names it.
 */
const scenarios = Object.entries({
  "scale-out": { size: 960, shows: ["fanOneMs", "fanFourMs", "fanSpeedUp", "runsOneMs", "runsFourMs", "runsSpeedUp"] },
  takeover: { size: 1, shows: ["ownerMs", "workerMs"] },
  agents: { size: 200, shows: ["ms", "mostAtOnce", "usedPercent"] },
  parked: {
    size: 100_000,
    once: true,
    controlStore: true,
    timeoutMs: 1_200_000,
    shows: [
      "fillMs",
      "addedHeapMiB",
      "addedRssMiB",
      "serverMiB",
      "beforeMs",
      "controlMs",
      "parkedMs",
      "slowdownPercent",
    ],
  },
  "event-loop": { size: 50, shows: ["delayMs", "longestMs", "embeddedDelayMs", "embeddedLongestMs"] },
  "history-remote": { size: 500, shows: ["busBytesPerStep", "busRatio", "trafficRatio", "recordBytes", "recordRatio"] },
  fork: {
    size: 10_000,
    systems: ["troupe-embedded", "troupe-nats"],
    shows: ["shortMs", "longMs", "forkRatio", "forkBytes", "forkPercent"],
  },
  conversation: {
    size: 5000,
    systems: ["troupe-embedded", "troupe-nats"],
    timeoutMs: 1_200_000,
    shows: ["shortTurnMs", "longTurnMs", "turnRatio", "shortTurnBytes", "longTurnBytes", "turnBytesRatio"],
  },
  console: {
    size: 10_000,
    once: true,
    systems: ["troupe-embedded", "troupe-nats"],
    shows: ["listMs", "searchMs", "openMs", "seekMs"],
  },
  card: { size: 128, once: true, shows: ["readingKb", "triggeredKb"] },
  "edge-latency": { size: 1000, systems: ["troupe-embedded"], shows: ["medianMs", "delayMs", "longestMs"] },
  resume: {
    size: 100_000,
    once: true,
    systems: ["troupe-embedded", "troupe-nats"],
    timeoutMs: 1_200_000,
    shows: ["resumeShortMs", "longMs", "resumeRatio"],
  },
  "edge-memory": {
    size: 100_000,
    systems: ["troupe-embedded"],
    once: true,
    timeoutMs: 3_600_000,
    shows: ["idleMiB", "busyMiB", "restedMiB", "addedHeapMiB", "addedRssMiB", "messagesPerSecond"],
  },
  soak: {
    size: 1800,
    once: true,
    onlyByName: true,
    timeoutMs: 3_600_000,
    shows: ["batches", "addedHeapMiB", "addedRssMiB", "addedHandles", "addedConsumers", "addedServerMiB"],
  },
  million: {
    size: 1_000_000,
    once: true,
    onlyByName: true,
    systems: ["troupe-embedded", "troupe-nats"],
    timeoutMs: 3_600_000,
    shows: ["runs", "fillMs", "indexMs", "tagMs", "tagRatio", "statusMs", "statusRatio", "turns", "nodeMiB"],
  },
  "cold-queue": {
    size: 200_000,
    once: true,
    onlyByName: true,
    timeoutMs: 3_600_000,
    shows: ["runs", "sortMs", "nodeMiB"],
  },
  "soak-retention": {
    size: 1800,
    once: true,
    onlyByName: true,
    timeoutMs: 3_600_000,
    shows: ["batches", "storedRuns", "addedHeapMiB", "addedRssMiB", "addedHandles", "addedConsumers", "addedServerMiB"],
  },
  "keyed-restore": {
    size: 1_000_000,
    once: true,
    onlyByName: true,
    timeoutMs: 3_600_000,
    shows: ["messagesPerSecond", "recordBytes", "youngMs", "oldMs", "restoreRatio"],
  },
}).map(([name, workload]) => [name, { systems: ["troupe-nats"], ...workload, scenario: true }]);

/**
 * `pass` runs one of a system's programs and checks every result. `steps` says how many steps that must take, and
 * `shows` names the figures to print. With `payloadBytes`, the store is weighed afterwards.
 */
export const workloads = {
  ...base,
  agent,
  "keyed-serial": keyed(1000, 1, 1),
  "keyed-hot": keyed(5000, 1, RUNS_IN_FLIGHT),
  "keyed-hot-pure": keyed(5000, 1, RUNS_IN_FLIGHT, "pureCounter"),
  "keyed-wide": keyed(5000, 100, RUNS_IN_FLIGHT),
  cold: { ...chain, systems: [...ENGINES, "mastra"], size: 1, shows: ["ms"], cold: true },
  ...Object.fromEntries(tenfold),
  ...Object.fromEntries(scenarios),
};
