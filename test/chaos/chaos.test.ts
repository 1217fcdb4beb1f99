import { rmSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { FAULTS } from "../../chaos/plan.mjs";
import { start } from "../support/processes.ts";

function chaos(flags) {
  const { exited, kill } = start(process.execPath, ["chaos/main.mjs", ...flags.split(" ")]);
  // Unlike SIGKILL, this takes its servers along.
  onTestFinished(async () => void (await kill("SIGTERM")));
  return exited;
}

async function reportOf(flags) {
  const { code, stdout, stderr } = await chaos(`${flags} --json`);
  expect(stdout, stderr).toMatch(/^\{/);
  return { code, ...JSON.parse(stdout) };
}

test("every promise is kept under every kind of fault", { tags: "slow" }, async () => {
  const report = await reportOf("--seed 1 --runs 200 --faults 8");
  expect(report.violations, `The logs are in ${report.folder}`).toEqual([]);
  expect(report).toMatchObject({ code: 0, ok: true, seed: 1, counts: { done: 200, total: 10_000 } });
  expect(Object.keys(report.faults).sort()).toEqual(Object.keys(FAULTS).sort());
});

test("without fencing, the checker finds what thawed owners commit again", { tags: "slow" }, async () => {
  const report = await reportOf("--seed 1 --runs 300 --faults 4 --kinds freeze-node --no-fencing --patience 8");
  rmSync(report.folder ?? "", { recursive: true, force: true });
  expect(report).toMatchObject({ code: 1, ok: false });
  const rule = expect.stringMatching(/^(result-changed|forked-state|committed-twice)$/);
  expect(report.violations).toContainEqual(expect.objectContaining({ rule }));
});

test.each(["--runs 0", "--seed x", "--kinds flood"])("%s is refused", async (flags) => {
  expect(await chaos(flags)).toMatchObject({ code: 2, stderr: expect.stringContaining(flags.split(" ")[0]) });
});
