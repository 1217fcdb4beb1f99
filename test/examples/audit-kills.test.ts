// @module-tag slow
import { availableParallelism } from "node:os";
import { setTimeout } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { cli, startCli } from "../support/processes.ts";
import { newStore } from "../support/stores.ts";
import { AUDIT, audit, inputOf, storedReads, tracedPackages } from "./support.ts";

const KILLS = 20;
/** A read is in flight only while it has a thread, and the audit asks for 32 at a time. */
const THREADS = Math.min(availableParallelism(), 32);
/** The most reads that end in one life, so that work is left for every kill however late it lands. */
const READS_PER_LIFE = 24;
const PACKAGES = KILLS * (READS_PER_LIFE + THREADS) + 20;

/** Most kills come a little after some read has begun. The others come while the process takes the run over. */
const moments = fc.sample(
  fc.noBias(
    fc.oneof(
      { weight: 4, arbitrary: fc.record({ reads: fc.integer({ min: 1, max: 16 }), thenMs: fc.nat(8) }) },
      { weight: 1, arbitrary: fc.record({ reads: fc.constant(0), thenMs: fc.nat(300) }) },
    ),
  ),
  { seed: 2, numRuns: KILLS },
);

test("killed at 20 random moments, the audit gives the same report and repeats only work in flight", async () => {
  const packages = tracedPackages(PACKAGES);
  const expected = await audit(packages.folder);
  const store = newStore("embedded");
  const troupe = await store.client();
  const run = troupe.run("audit");
  const resume = ["resume", run.id, ...store.flags];
  const kills = [];

  for (const { reads, thenMs } of moments) {
    const before = packages.reads().length;
    packages.allow(before + READS_PER_LIFE);
    const begin = ["run", AUDIT, ...inputOf(packages.folder), "--id", run.id, ...store.flags];
    const life = startCli(kills.length === 0 ? begin : resume, { env: packages.env });
    const coordinates = async () => (await troupe.nodes()).some(({ pid, runs }) => pid === life.child.pid && runs > 0);
    if (reads === 0) await expect.poll(coordinates).toBe(true);
    else await expect.poll(() => packages.reads().length, { interval: 1 }).toBeGreaterThanOrEqual(before + reads);
    await setTimeout(thenMs);

    expect(await life.kill()).toMatchObject({ signal: "SIGKILL" });
    expect((await run.status()).status).toBe("running");
    const stored = new Set((await storedReads(run)).map(({ data }) => data.path));
    const begun = packages.reads();
    expect(begun.slice(before).filter(({ path }) => !stored.has(path)).length).toBeLessThanOrEqual(THREADS);
    kills.push({ stored, begun: begun.length });
  }

  packages.allow(Infinity);
  const { code, stdout, stderr } = await cli([...resume, "--json"], { env: packages.env });
  expect(code, stderr).toBe(0);
  expect(JSON.parse(stdout).outputs).toEqual(expected);

  const reads = packages.reads().map(({ path }) => path);
  for (const { stored, begun } of kills) expect(reads.slice(begun).filter((path) => stored.has(path))).toEqual([]);
  expect(new Set(reads).size).toBe(PACKAGES);
  expect(await storedReads(run)).toHaveLength(PACKAGES);
  // The kills met both kinds of work: stored, and in flight.
  expect(kills.at(-1).stored.size).toBeGreaterThan(KILLS);
  expect(reads.length).toBeGreaterThan(PACKAGES);
}, 240_000);
