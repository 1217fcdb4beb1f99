/** @module-tag slow */
import { join } from "node:path";
import { expect, test } from "vitest";
import { CLI, ROOT, start } from "../support/processes.ts";
import { temporaryFolder } from "../support/stores.ts";

test.each(["the store", "another program"])(
  "on a disk that %s has filled, a new process prunes beside a busy node, time and again, and new runs succeed",
  { timeout: 180_000 },
  async (filler) => {
    const disk = temporaryFolder();
    // A private mount, which needs no privileges and goes with its processes.
    const script = 'mount -t tmpfs -o size=3m none "$0" && exec "$@"';
    const command = [process.execPath, join(ROOT, "test/fixtures/filling-store.mjs"), disk, CLI, filler];
    const { stdout, stderr } = await start("unshare", ["-Urm", "sh", "-c", script, disk, ...command]).exited;
    const round = { refusal: "STORE_FULL", pruned: true, after: "done" };
    expect(stdout.trim(), stderr).toBe(JSON.stringify([round, round, round]));
  },
);
