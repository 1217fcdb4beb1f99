import { runsHere, systems } from "./systems.mjs";
import { workloads } from "./workloads.mjs";

const HEADINGS = {
  stepsPerSecond: "steps/s",
  ms: "ms",
  cpuMsEach: "CPU ms each",
  serversCpuMsEach: "servers' CPU ms each",
  peakMiB: "peak MiB",
  serverMiB: "server MiB",
  recordBytes: "record bytes",
  recordRatio: "× payload",
  fanOneMs: "wide run: 1 node ms",
  fanFourMs: "4 nodes ms",
  fanSpeedUp: "× as fast",
  runsOneMs: "many runs: 1 node ms",
  runsFourMs: "4 nodes ms",
  runsSpeedUp: "× as fast",
  ownerMs: "owner killed ms",
  workerMs: "worker killed ms",
  mostAtOnce: "most calls at once",
  usedPercent: "% of the limit used",
  listMs: "list ms",
  searchMs: "search ms",
  openMs: "long run: open ms",
  seekMs: "seek ms",
  fillMs: "filling ms",
  runs: "runs",
  indexMs: "indexing ms",
  tagMs: "page by tag ms",
  tagRatio: "× 10,000 runs",
  statusMs: "page by status ms",
  statusRatio: "× 10,000 runs",
  turns: "turns before another tenant",
  nodeMiB: "node's peak MiB",
  addedHeapMiB: "+ heap MiB",
  addedRssMiB: "+ resident MiB",
  beforeMs: "many: before ms",
  controlMs: "control ms",
  parkedMs: "parked ms",
  slowdownPercent: "% slower",
  delayMs: "p99 delay ms",
  longestMs: "longest ms",
  embeddedDelayMs: "embedded: p99 ms",
  embeddedLongestMs: "longest ms",
  busBytesPerStep: "bus bytes/step",
  busRatio: "× payload",
  trafficRatio: "all traffic × payload",
  messagesPerSecond: "messages/s",
  youngMs: "first call: young ms",
  oldMs: "old ms",
  shortMs: "fork: short run ms",
  longMs: "long run ms",
  forkRatio: "× short",
  shortTurnMs: "a turn: short ms",
  longTurnMs: "long ms",
  turnRatio: "× short",
  shortTurnBytes: "short bytes",
  longTurnBytes: "long bytes",
  turnBytesRatio: "× short",
  forkBytes: "fork's bytes",
  forkPercent: "% of original",
  readingKb: "kB a reading",
  triggeredKb: "kB a triggered run",
  idleMiB: "idle MiB",
  busyMiB: "busy MiB",
  restedMiB: "idle again MiB",
  medianMs: "median ms",
  resumeShortMs: "resume: short run ms",
  resumeRatio: "× short",
  batches: "batches",
  storedRuns: "runs left",
  sortMs: "moving them to the backlog ms",
  addedHandles: "+ handles",
  addedConsumers: "+ consumers",
  addedServerMiB: "+ server MiB",
  restoreRatio: "× young",
};

const number = (value) => value?.toLocaleString("en-US", { maximumFractionDigits: value < 100 ? 2 : 0 }) ?? "-";

function table(rows, { numeric }) {
  const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => row[column].length)));
  const pad = (cell, column) => (numeric && column > 0 ? cell.padStart(widths[column]) : cell.padEnd(widths[column]));
  return rows.map((row) => row.map(pad).join("  ").trimEnd()).join("\n");
}

/** Half the range of the samples, as a share of their median. */
function spreadOf(samples, median) {
  const spread = (Math.max(...samples) - Math.min(...samples)) / 2 / Math.abs(median);
  return samples.length > 1 && Number.isFinite(spread) ? ` ±${Math.round(100 * spread)}%` : "";
}

function figureTable([workload, bySystem]) {
  const { shows, once } = workloads[workload];
  const rows = Object.entries(bySystem).map(([system, own]) => [
    `  ${system}`,
    ...shows.map(
      (name) =>
        number(own[name]) +
        spreadOf(
          own.samples.map((sample) => sample[name]),
          own[name],
        ),
    ),
  ]);
  return table([[once ? `${workload} (one sample)` : workload, ...shows.map((name) => HEADINGS[name])], ...rows], {
    numeric: true,
  });
}

function verdict(level) {
  if (!level) return "";
  const limits = level.checks.map(({ bound, limit }) => `${bound} ${limit}`);
  return `${level.verdict} (${limits.join(", or ")})`;
}

function targetRow({ workload, system, label, firstKernel, tuned }) {
  const ratios = (tuned ?? firstKernel).checks.map(
    ({ ratio, spread, against, unit }) =>
      `${number(ratio)}${spread === null ? "" : ` ±${Math.round(100 * spread)}%`} ${unit ?? `× ${against}`}`,
  );
  const name = label ? `${workload}, ${label}` : workload;
  return [name, system, ratios.join(", "), verdict(firstKernel), verdict(tuned)];
}

export function format({ machine, versions, scale, repeats, figures, targets, failures }) {
  const heading = ["Target", "System", "Measured", "First kernel", "Tuned"];
  return [
    `${machine.cores} cores (${machine.cpu}), ${machine.platform}. Scale ${scale}, medians${repeats ? ` of ${repeats}` : ""}.\n` +
      Object.entries(versions)
        .map((pair) => pair.join(" "))
        .join(", "),
    ...Object.entries(figures).map(figureTable),
    targets.length > 0 && table([heading, ...targets.map(targetRow)], { numeric: false }),
    ...Object.keys(systems).map(
      (name) => !runsHere(name) && `${name} needs Node ${systems[name].oldestNode} or newer.`,
    ),
    scale !== 1 && "The targets are set for scale 1.",
    machine.storesInMemory &&
      "The temporary folder is in memory, so nothing was synced. Set TMPDIR to a folder on a disk.",
    ...failures.map(({ workload, system, message }) => `FAILED: ${workload} on ${system}. ${message}`),
  ]
    .filter(Boolean)
    .join("\n\n");
}
