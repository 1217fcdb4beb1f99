import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { freshCli, ROOT, startCli } from "../support/processes.ts";
import { BACKENDS, newStore, shortenLease, temporaryFolder } from "../support/stores.ts";

/** Set the variable, to a multiple of 1,000, to try a larger batch. */
const ROWS = Number(process.env.BATCH_ROWS ?? 2000);
const FILE = `${ROOT}test/batches/fixture.mjs`;

test.for(BACKENDS)(
  "%s: a batch with failures is killed twice and finishes, and a retry makes only the failed calls",
  { tags: "slow" },
  async (backend) => {
    shortenLease();
    const [store, folder] = [newStore(backend), temporaryFolder()];
    const touch = (name) => writeFileSync(join(folder, name), "");
    const calls = () => readFileSync(join(folder, "calls"), "utf8").trimEnd().split("\n");
    const gates = [0.3 * ROWS, 0.7 * ROWS];
    const start = ["run", FILE, "--id", "r", "--input", `${ROWS}`, "--params", JSON.stringify({ folder, gates })];

    for (const [index, gate] of gates.entries()) {
      const process = startCli([...(index === 0 ? start : ["resume", "r"]), ...store.flags]);
      await expect.poll(() => process.output.stderr, { timeout: 200_000 }).toContain(`held at ${gate}`);
      await process.kill();
      touch(`open-${gate}`);
    }
    const finished = await freshCli(["--json", "resume", "r", ...store.flags]);
    expect(JSON.parse(finished.stdout), finished.stderr).toMatchObject({
      error: { code: "ITEMS_FAILED", message: expect.stringContaining("Items 7, 107, 207, ") },
      progress: { rows: { done: 0.99 * ROWS, failed: 0.01 * ROWS, total: ROWS } },
    });
    // A kill repeats only the calls that were under way, and those under their keys.
    const before = calls();
    expect(new Set(before).size).toBe(ROWS);
    expect(before.length).toBeLessThanOrEqual(ROWS + 2 * 16);

    touch("mended");
    const retried = await freshCli(["--json", "retry", "r", ...store.flags]);
    expect(JSON.parse(retried.stdout), retried.stderr).toMatchObject({
      status: "done",
      output: (ROWS * (ROWS - 1)) / 2,
      progress: { rows: { done: ROWS, failed: 0, total: ROWS } },
    });
    const failed = [...new Set(before)].filter((call) => parseInt(call) % 100 === 7);
    expect(failed).toHaveLength(0.01 * ROWS);
    expect(calls().slice(before.length).sort()).toEqual(failed.sort());
  },
);
