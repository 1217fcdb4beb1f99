import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { judge as judgeGrowth } from "../../bench/growth/report.mjs";
import { judge } from "../../bench/targets.mjs";
import { start } from "../support/processes.ts";
import { temporaryFolder } from "../support/stores.ts";

const bench = (args, env = {}) => start(process.execPath, ["bench/run.mjs", ...args], { env }).exited;

test(
  "the bench measures without its peers, prints only JSON, and leaves nothing behind",
  { tags: "slow" },
  async () => {
    const scratch = temporaryFolder();
    const workloads = ["chain", "pure-chain", "many", "fan", "history", "history-window", "cold", "chain-x10"];
    const only = ["--only", "troupe-embedded,floor-lmdb", "--only", workloads.join()];
    const { code, stdout, stderr } = await bench([...only, "--scale=0.02", "--repeats=1", "--json"], {
      TMPDIR: scratch,
    });
    expect(code, stderr).toBe(0);
    expect(readdirSync(scratch)).toEqual([]);

    const { figures, targets, failures, scale } = JSON.parse(stdout);
    const timed = { ms: expect.any(Number), stepsPerSecond: expect.any(Number), peakMiB: expect.any(Number) };
    expect({ failures, scale }).toEqual({ failures: [], scale: 0.02 });
    expect(Object.keys(figures)).toEqual(workloads);
    for (const name of workloads)
      expect(figures[name]["troupe-embedded"]).toMatchObject({ ...timed, samples: [timed] });
    expect(Object.keys(figures.many)).toEqual(["troupe-embedded", "floor-lmdb"]);
    // Ten entries of 768 random bytes cannot be stored in less.
    expect(figures.history["troupe-embedded"].recordBytes).toBeGreaterThan(7680);

    const { "troupe-embedded": own, "floor-lmdb": floor } = figures.chain;
    expect(targets.find(({ workload }) => workload === "chain").firstKernel.checks).toMatchObject([
      { against: "synced peer", ratio: null, met: null },
      { against: "floor", ratio: own.stepsPerSecond / floor.stepsPerSecond, met: expect.any(Boolean) },
    ]);
  },
);

test("a target is judged against the best peer, and is met by any one of its conditions", () => {
  const each = (figure, values) =>
    Object.fromEntries(Object.entries(values).map(([name, n]) => [name, { [figure]: n, samples: [{ [figure]: n }] }]));
  const verdicts = judge({
    chain: each("stepsPerSecond", { "troupe-embedded": 1400, "langgraph-full": 500, dbos: 1000, "floor-lmdb": 2000 }),
    fan: each("stepsPerSecond", { "troupe-embedded": 9000, dbos: 100 }),
    history: each("recordRatio", { "troupe-embedded": 3 }),
    cold: each("ms", { "troupe-embedded": 400, langgraph: 400, "langgraph-full": 500, dbos: 700 }),
  }).map(({ workload, firstKernel, tuned }) => [workload, firstKernel?.verdict, tuned.verdict]);
  expect(verdicts).toEqual([
    ["chain", "met", "missed"],
    ["chain", undefined, "not measured"],
    ["fan", undefined, "not measured"],
    ["fan", "not measured", "not measured"],
    ["history", "met", "missed"],
    ["cold", undefined, "missed"],
  ]);
});

test("a ratio's spread comes from the samples on both its sides", () => {
  const sampled = (...rates) => ({
    stepsPerSecond: rates[1],
    samples: rates.map((stepsPerSecond) => ({ stepsPerSecond })),
  });
  const spreadWith = (floor) =>
    judge({ chain: { "troupe-embedded": sampled(900, 1000, 1100), "floor-lmdb": floor } })[0].tuned.checks[0].spread;
  expect(spreadWith(sampled(2000, 2000, 2000))).toBeCloseTo(0.215, 2);
  expect(spreadWith(sampled(1800, 2000, 2200))).toBeCloseTo(0.215 * Math.SQRT2, 2);
  expect(spreadWith(sampled(2000, 2000))).toBe(null);
});

test.for([
  ["--only=chian", 'There is no system or workload "chian".'],
  ["--only=fan,floor-lmdb", "None of those systems runs any of those workloads."],
  ["--scale=0", "--scale must be a number above 0."],
])("the bench refuses %s", async ([flag, message]) => {
  expect(await bench([flag])).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining(message) });
});

test("the bench resumes a long run after each kill, with no step lost", { tags: "slow" }, async () => {
  const { code, stdout, stderr } = await bench(["--only=resume,troupe-embedded", "--scale=0.01", "--json"]);
  expect(code, stderr).toBe(0);
  expect(JSON.parse(stdout).figures.resume["troupe-embedded"].resumeRatio).toBeGreaterThan(0);
});

test("a short soak gains no handle and no consumer", { tags: "slow" }, async () => {
  const { code, stdout, stderr } = await bench(["--only=soak", "--scale=0.005", "--json"]);
  expect(code, stderr).toBe(0);
  expect(JSON.parse(stdout).figures.soak["troupe-nats"]).toMatchObject({
    batches: 36,
    addedHandles: 0,
    addedConsumers: 0,
  });
});

test("growth is judged by each cost, or by the stored bytes alone", () => {
  const small = { cpuMs: 100, storedBytes: 10_000 };
  expect(judgeGrowth({}, small, { cpuMs: 1200, storedBytes: 100_000 })).toMatchObject({
    met: true,
    ratios: { cpuMs: 12 },
  });
  expect(judgeGrowth({}, small, { cpuMs: 1300, storedBytes: 100_000 }).met).toBe(false);
  expect(judgeGrowth({ onlyStored: "why" }, small, { cpuMs: 9000, storedBytes: 100_000 }).met).toBe(true);
  expect(judgeGrowth({ onlyStored: "why" }, small, { cpuMs: 100, storedBytes: 130_000 }).met).toBe(false);
});

test("the benchmark of growth measures both back ends, and leaves nothing behind", { tags: "slow" }, async () => {
  const scratch = temporaryFolder();
  const args = ["bench/growth/main.mjs", "--only=batch", "--scale=0.1", "--json"];
  const { stdout, stderr } = await start(process.execPath, args, { env: { TMPDIR: scratch } }).exited;
  const [embedded, nats] = JSON.parse(stdout).results;
  expect([embedded.backend, nats.backend, embedded.error, nats.error], stderr).toEqual([
    "embedded",
    "nats",
    undefined,
    undefined,
  ]);
  for (const { small, large } of [embedded, nats]) expect(large.storedBytes).toBeGreaterThan(2 * small.storedBytes);
  expect(Object.keys(nats.ratios)).toEqual(["cpuMs", "serverCpuMs", "movedBytes", "storedBytes"]);
  expect(readdirSync(scratch)).toEqual([]);
});
