import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Run } from "#runtime";
import { FAULTS } from "../../chaos/simulator/faults.mjs";
import { EXEMPT, OPERATIONS } from "../../chaos/simulator/operations.mjs";
import { Troupe } from "../../packages/host/troupe.ts";
import { start } from "../support/processes.ts";

const LIMIT = { timeout: 240_000 };

function chaos(flags, ...more) {
  const { exited, kill } = start(process.execPath, ["chaos/main.mjs", ...flags.split(" "), ...more]);
  onTestFinished(async () => void (await kill("SIGTERM")));
  return exited;
}

async function reportOf(flags, ...more) {
  const { code, stdout, stderr } = await chaos(`--simulate --json ${flags}`, ...more);
  expect(stdout, stderr).toMatch(/^\{/);
  return { code, ...JSON.parse(stdout) };
}

/** A copy of the kernel's source, with one text replaced. */
function kernelWith(file, right, wrong) {
  const folder = mkdtempSync(join(tmpdir(), "troupe-kernel-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const part of [
    "package.json",
    "tsconfig.json",
    "packages/core",
    "packages/embedded",
    "packages/io",
    "packages/runtime",
    "actors/control",
  ]) {
    cpSync(part, join(folder, part), { recursive: true });
  }
  const source = readFileSync(file, "utf8");
  expect(source).toContain(right);
  writeFileSync(join(folder, file), source.replace(right, wrong));
  return folder;
}

function methodsOf(prototype) {
  if (prototype === Object.prototype) return [];
  const own = Object.getOwnPropertyNames(prototype).filter((name) => name !== "constructor");
  return [...own, ...methodsOf(Object.getPrototypeOf(prototype))];
}

test("every public method is drawn, or is exempt for a reason", () => {
  const methods = new Set([
    ...methodsOf(Troupe.prototype).map((name) => `troupe.${name}`),
    ...methodsOf(Run.prototype).map((name) => `run.${name}`),
  ]);
  const drawn = new Set(OPERATIONS.map(({ name }) => name.split(" ")[0]));
  const exempt = Object.keys(EXEMPT).filter((name) => EXEMPT[name]);
  expect([...drawn, ...exempt].sort(), "See chaos/simulator/operations.mjs").toEqual([...methods].sort());
});

test("a batch of seeds keeps every promise, with every operation and fault", { tags: "slow", ...LIMIT }, async () => {
  const report = await reportOf("--seed 1 --seeds 250 --threads 1");
  expect(report.failures, "Replay one with: npm run chaos -- --simulate --seed N").toEqual([]);
  expect(report.code).toBe(0);
  expect(Object.keys(report.counts).sort()).toEqual([...OPERATIONS, ...FAULTS].map(({ name }) => name).sort());
});

test("a seed does the same alone, after other seeds, and on any thread", { tags: "slow", ...LIMIT }, async () => {
  const { digests } = await reportOf("--seed 1000 --seeds 20 --threads 1");
  expect(new Set(digests).size).toBe(20);
  expect((await reportOf("--seed 1005 --seeds 15 --threads 2")).digests).toEqual(digests.slice(5));
  expect((await reportOf("--seed 1019")).digests).toEqual(digests.slice(19));
});

test(
  "it finds a fault in the kernel, and the command that it prints replays the same trace",
  { tags: "slow", ...LIMIT },
  async () => {
    // A step's key must not depend on its attempt.
    const kernel = kernelWith("packages/core/turn/step.ts", "toUuid(derive(", "toUuid(derive(attempt, ");
    const batch = await chaos("--simulate --seed 1 --seeds 30 --threads 1 --kernel", kernel);
    expect(batch.code).toBe(1);
    expect(batch.stdout).toMatch(/executes reserve of \w+, which fails\n[^]*BROKEN key-changed: The step reserve/);

    const [, flags] = /To replay: npm run chaos -- (.* --kernel) /.exec(batch.stdout) ?? [];
    const replay = await chaos(flags, kernel);
    const traceIn = ({ stdout }) => stdout.split("\n\n")[0];
    expect(replay.code).toBe(1);
    expect(traceIn(replay)).toBe(traceIn(batch));
  },
);

test.each(["--seeds 0", "--threads x", "--runs 5 --simulate"])("%s is refused", async (flags) => {
  expect(await chaos(flags)).toMatchObject({ code: 2, stderr: expect.stringContaining(flags.split(" ")[0]) });
});
