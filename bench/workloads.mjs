import { deepStrictEqual } from "node:assert";
import { digest, entry, ENTRY_LENGTH, tally } from "./work.mjs";

const TROUPE = ["troupe-embedded", "troupe-nats", "troupe-nats-sync"];
const ENGINES = [...TROUPE, "langgraph", "langgraph-full", "dbos"];
const FLOORS = ["floor-lmdb", "floor-jetstream", "floor-jetstream-request", "floor-jetstream-sync"];

const STEPS_PER_RUN = 10;
const RUNS_IN_FLIGHT = 64;

const range = (from, length) => Array.from({ length }, (_, index) => from + index);

async function count(run, from, steps) {
  deepStrictEqual(await run({ n: from, until: from + steps }), from + steps);
}

const chain = {
  program: "count",
  systems: [...ENGINES, ...FLOORS],
  size: 1000,
  shows: ["stepsPerSecond"],
  steps: (size) => size,
  pass: (run, size) => count(run, 0, size),
};

const many = {
  ...chain,
  size: 500,
  shows: ["stepsPerSecond", "peakMiB", "serverMiB"],
  steps: (runs) => runs * STEPS_PER_RUN,
  async pass(run, runs) {
    const waiting = range(0, runs).values();
    const lane = async () => {
      for (const index of waiting) await count(run, index * STEPS_PER_RUN, STEPS_PER_RUN);
    };
    await Promise.all(Array.from({ length: RUNS_IN_FLIGHT }, lane));
  },
};

const fan = {
  program: "fan",
  systems: ENGINES,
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
 * `pass` runs one of a system's programs and checks every result. `steps` says how many steps that must take, and
 * `shows` names the figures to print. With `payloadBytes`, the store is weighed afterwards.
 */
export const workloads = {
  ...base,
  cold: { ...chain, systems: ENGINES, size: 1, shows: ["ms"], cold: true },
  ...Object.fromEntries(tenfold),
};
