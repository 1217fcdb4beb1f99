import { existsSync, mkdtempSync, readFileSync, rmSync, statfsSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const MEMORY = "/dev/shm";
const NEEDED_BYTES = 4 * 2 ** 30;

/** A container's is often small, or may not hold programs. */
function isMemoryUsable() {
  if (!existsSync(MEMORY) || !existsSync("/proc/mounts")) return false;
  const { bavail, bsize } = statfsSync(MEMORY);
  const mount = readFileSync("/proc/mounts", "utf8")
    .split("\n")
    .findLast((line) => line.split(" ")[1] === MEMORY);
  return bavail * bsize >= NEEDED_BYTES && mount?.includes("noexec") === false;
}

/**
 * Gives all processes that are started from now on a temporary folder of this test run's own. It is in memory, where
 * a store's syncs cost nothing, unless TMPDIR names another place. The function that it gives removes it.
 */
export function makeScratchFolder() {
  const parent = !process.env.TMPDIR && isMemoryUsable() ? MEMORY : tmpdir();
  const folder = (process.env.TMPDIR = mkdtempSync(join(parent, "troupe-")));
  return () => rmSync(folder, { recursive: true, force: true });
}
