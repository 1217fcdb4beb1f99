import { errorOfMedian } from "./statistics.mjs";
import { workloads } from "./workloads.mjs";

const SYNCED_PEERS = ["langgraph-full", "dbos"];
const PEERS = ["langgraph", ...SYNCED_PEERS];

/** Compares with the best of these systems, on the target's own workload unless another is named. */
const against = (name, systems, workload) => ({ name, systems, workload });
/** For a figure that is a ratio already, and for one that is judged as it is. */
const times = (name) => ({ name });
const inUnit = (unit) => ({ name: null, unit });
const syncedPeer = against("synced peer", SYNCED_PEERS);
const bestPeer = against("best peer", PEERS);

const atLeast = (limit, basis) => ({ bound: "at least", limit, basis });
const atMost = (limit, basis) => ({ bound: "at most", limit, basis });
const below = (limit, basis) => ({ bound: "below", limit, basis });
const HOLDS = { "at least": (a, b) => a >= b, "at most": (a, b) => a <= b, below: (a, b) => a < b };

const mastra = against("Mastra", ["mastra"]);
const lmdbFloor = against("floor", ["floor-lmdb"]);
const shipped = against("LangGraph.js as shipped", ["langgraph"]);
const embedded = { system: "troupe-embedded", figure: "stepsPerSecond" };
const deployed = { ...embedded, system: "troupe-deployed" };
const agent = { system: "troupe-embedded", workload: "agent", figure: "cpuMsEach" };

const onCluster = (workload, figure, label, condition) => ({
  system: "troupe-nats",
  workload,
  figure,
  label,
  tuned: [condition],
});

const onEdge = (...target) => ({ ...onCluster(...target), system: "troupe-embedded" });

/** A level is met when any one of its conditions holds. */
const targets = [
  { ...embedded, workload: "many", firstKernel: [atLeast(4, syncedPeer)], tuned: [atLeast(20, syncedPeer)] },
  { ...deployed, workload: "many", tuned: [atLeast(0.75, against("wide floor", ["floor-deployed"]))] },
  {
    ...embedded,
    system: "troupe-observed",
    workload: "many",
    tuned: [atLeast(0.7, against("unobserved", [embedded.system]))],
  },
  { ...agent, label: "floor", tuned: [atMost(3, against("floor", ["floor-fetch"]))] },
  { ...agent, label: "peer", tuned: [atMost(0.4, against("the AI SDK", ["ai-sdk"]))] },
  ...[
    [embedded, against("serial floor", ["floor-lmdb"], "chain")],
    [deployed, against("serial floor", ["floor-deployed"], "chain")],
  ].flatMap(([own, serialFloor]) => [
    { ...own, workload: "keyed-serial", tuned: [atLeast(0.45, serialFloor)] },
    { ...own, workload: "keyed-hot", tuned: [atLeast(0.8, serialFloor)] },
    { ...own, workload: "keyed-hot-pure", tuned: [atLeast(5, serialFloor)] },
    { ...own, workload: "keyed-wide", tuned: [atLeast(0.5, against("many", [own.system], "many"))] },
  ]),
  {
    system: "troupe-nats",
    workload: "many",
    figure: "stepsPerSecond",
    firstKernel: [atLeast(2, shipped)],
    tuned: [atLeast(5, shipped)],
  },
  {
    system: "troupe-nats-sync",
    workload: "many",
    figure: "stepsPerSecond",
    tuned: [atLeast(3, syncedPeer), atLeast(0.6, against("floor", ["floor-jetstream-sync"]))],
  },
  {
    ...embedded,
    workload: "chain",
    firstKernel: [atLeast(1.5, syncedPeer), atLeast(0.6, lmdbFloor)],
    tuned: [atLeast(0.8, lmdbFloor)],
  },
  { ...embedded, workload: "chain", label: "Mastra", tuned: [atLeast(1, mastra)] },
  { ...embedded, workload: "fan", label: "Mastra", tuned: [atLeast(3, mastra)] },
  { ...embedded, workload: "pure-chain", tuned: [atLeast(20, against("synced peer", SYNCED_PEERS, "chain"))] },
  { ...embedded, workload: "fan", firstKernel: [atLeast(3, syncedPeer)], tuned: [atLeast(12, syncedPeer)] },
  ...["history", "history-window"].flatMap((workload) =>
    ["troupe-embedded", "troupe-nats"].map((system) => ({
      system,
      workload,
      figure: "recordRatio",
      firstKernel: [atMost(3)],
      tuned: [atMost(1.4)],
    })),
  ),
  { ...embedded, workload: "cold", figure: "ms", tuned: [below(1, bestPeer)] },
  { ...embedded, workload: "many", figure: "peakMiB", label: "peak memory", tuned: [below(1, bestPeer)] },
  ...Object.entries(workloads)
    .filter(([, { growsFrom }]) => growsFrom)
    .map(([workload, { growsFrom }]) => ({
      ...embedded,
      workload,
      figure: "ms",
      tuned: [atMost(12, against(growsFrom, [embedded.system], growsFrom))],
    })),
  onCluster("scale-out", "fanSpeedUp", "one wide run", atLeast(3.4, times("one node"))),
  onCluster("scale-out", "runsSpeedUp", "many runs", atLeast(3.4, times("one node"))),
  onCluster("takeover", "ownerMs", "owner killed", atMost(5000, inUnit("ms"))),
  onCluster("takeover", "workerMs", "worker killed", atMost(5000, inUnit("ms"))),
  onCluster("agents", "mostAtOnce", "limit kept", atMost(20, inUnit("calls"))),
  onCluster("agents", "usedPercent", "limit used", atLeast(85, inUnit("%"))),
  onCluster("parked", "addedHeapMiB", "heap", atMost(50, inUnit("MiB"))),
  onCluster("parked", "addedRssMiB", "resident", atMost(50, inUnit("MiB"))),
  onCluster("parked", "slowdownPercent", "slowing of many", atMost(20, inUnit("%"))),
  onCluster("event-loop", "delayMs", "p99 delay", below(50, inUnit("ms"))),
  onCluster("event-loop", "embeddedDelayMs", "p99 delay, embedded", below(50, inUnit("ms"))),
  onCluster("history-remote", "busRatio", "bus", atMost(3)),
  { ...onCluster("history-remote", "recordRatio", "records", atMost(1.4)), firstKernel: [atMost(3)] },
  ...["troupe-embedded", "troupe-nats"].flatMap((system) => [
    { ...onCluster("million", "tagRatio", "page by tag", atMost(2, times("10,000 runs"))), system },
    { ...onCluster("million", "statusRatio", "page by status", atMost(2, times("10,000 runs"))), system },
    { ...onCluster("million", "turns", "another tenant", atMost(2, inUnit("turns"))), system },
    { ...onCluster("million", "nodeMiB", "node", below(200, inUnit("MiB"))), system },
    { ...onCluster("fork", "forkRatio", "time", atMost(3, times("short run"))), system },
    { ...onCluster("fork", "forkPercent", "bytes", below(1, inUnit("%"))), system },
    { ...onCluster("conversation", "turnRatio", "time", below(1.5, times("short one"))), system },
    { ...onCluster("conversation", "turnBytesRatio", "bytes", below(1.5, times("short one"))), system },
    { ...onCluster("resume", "resumeRatio", "time", atMost(3, times("short run"))), system },
  ]),
  onEdge("edge-memory", "idleMiB", "idle", below(100, inUnit("MiB"))),
  onEdge("edge-memory", "addedHeapMiB", "heap growth", atMost(2, inUnit("MiB"))),
  onEdge("edge-memory", "addedRssMiB", "resident growth", atMost(10, inUnit("MiB"))),
  onCluster("card", "readingKb", "a reading", atMost(45, inUnit("kB"))),
  onCluster("card", "triggeredKb", "a triggered run", atMost(25.3, inUnit("kB"))),
  onEdge("edge-latency", "delayMs", "99th percentile", below(20, inUnit("ms"))),
  onCluster("soak", "addedHeapMiB", "heap growth", atMost(3, inUnit("MiB"))),
  onCluster("soak", "addedRssMiB", "resident growth", atMost(30, inUnit("MiB"))),
  onCluster("soak", "addedHandles", "handles", atMost(0, inUnit("more"))),
  onCluster("soak", "addedConsumers", "consumers", atMost(0, inUnit("more"))),
  onCluster("soak-retention", "addedServerMiB", "server's growth", atMost(10, inUnit("MiB"))),
  onCluster("cold-queue", "nodeMiB", "node", below(200, inUnit("MiB"))),
  onCluster("keyed-restore", "restoreRatio", "first call", atMost(3, times("young actor"))),
];

/** `ratio` and `met` are null where a system to compare with was not measured. With `unit`, `ratio` is the figure itself.
 * `spread` is two standard errors of the ratio, as a share of it. */
function check({ bound, limit, basis }, { system, workload, figure }, figures) {
  const rivals = basis?.systems?.map((other) => figures[basis.workload ?? workload]?.[other]);
  const others = rivals?.map((rival) => rival?.[figure]) ?? [1];
  const best = bound === "at least" ? Math.max(...others) : Math.min(...others);
  const ratio = Number.isNaN(best) ? null : figures[workload][system][figure] / best;
  const met = ratio === null ? null : HOLDS[bound](ratio, limit);
  const compared = [figures[workload][system], rivals?.[others.indexOf(best)]].filter(Boolean);
  const errors = compared.map(({ samples }) => errorOfMedian(samples.map((sample) => sample[figure])));
  const spread = ratio === null || errors.includes(null) ? null : 2 * Math.hypot(...errors);
  return { against: basis ? basis.name : "payload", unit: basis?.unit, bound, limit, ratio, spread, met };
}

function level(conditions, target, figures) {
  if (!conditions) return null;
  const checks = conditions.map((condition) => check(condition, target, figures));
  if (checks.some(({ met }) => met)) return { verdict: "met", checks };
  return { verdict: checks.some(({ met }) => met === null) ? "not measured" : "missed", checks };
}

/** The verdicts on the targets whose own figure was measured. */
export function judge(figures) {
  return targets
    .filter(({ workload, system }) => figures[workload]?.[system])
    .map(({ firstKernel, tuned, ...target }) => ({
      ...target,
      firstKernel: level(firstKernel, target, figures),
      tuned: level(tuned, target, figures),
    }));
}
