import fc from "fast-check";
import { simulate } from "troupe/testing";
import { expect, test } from "vitest";
import { blocks, build } from "./random-graphs.ts";

const SEED = Number(process.env.SEED ?? 1);
const RUNS = Number(process.env.RUNS ?? 150);

async function outcome(block, schedule, input, options) {
  const effects = new Map();
  const count = (key) => effects.set(key, (effects.get(key) ?? 0) + 1);
  const simulation = simulate(build(block, count, schedule), input, { answer: (n) => n + 1, ...options });
  const { status, outputs, error } = await simulation.result();
  const tally = {};
  for (const { type, path } of await simulation.history()) {
    if (type !== "run.claimed") tally[`${type} ${path}`] = (tally[`${type} ${path}`] ?? 0) + 1;
  }
  return {
    simulation,
    result: { status, outputs, error, tally, steps: effects.size },
    mostRepeats: Math.max(0, ...effects.values()),
  };
}

async function crashRandomGraphs(numRuns) {
  const points = fc.array(fc.record({ at: fc.nat(999), when: fc.constantFrom("before", "after") }), {
    minLength: 1,
    maxLength: 8,
  });
  const settings = fc.record({
    schedule: fc.constantFrom("eager", "supersteps"),
    input: fc.nat(100),
    slots: fc.constantFrom(1, 2, 64),
  });

  const property = fc.asyncProperty(blocks, settings, points, async (block, { schedule, input, slots }, crashes) => {
    const calm = await outcome(block, schedule, input, {});
    expect(calm.result).toMatchObject({ status: "done", outputs: [expect.any(Number)] });
    expect(calm.mostRepeats).toBeLessThanOrEqual(1);

    const crashAt = crashes.map(({ at, when }) => ({
      commit: 1 + Math.floor((at / 1000) * calm.simulation.commits),
      when,
    }));
    const crashed = await outcome(block, schedule, input, { crashAt, slots });
    expect(crashed.result).toEqual(calm.result);
    expect(crashed.mostRepeats).toBeLessThanOrEqual(1 + crashed.simulation.crashes);
    fc.pre(crashed.simulation.crashes > 0);
  });
  await fc.assert(property, { seed: SEED, numRuns });
}

test("for random graphs and random crash points, the result and the history are those of a run without crashes", () =>
  crashRandomGraphs(20));

test("and so they are for many more", { tags: "slow", timeout: 2000 * RUNS }, () => crashRandomGraphs(RUNS));
