import { existsSync, readdirSync, readFileSync } from "node:fs";
import { setImmediate as nextTurn } from "node:timers/promises";

const MIB = 2 ** 20;

function proc(path) {
  try {
    return readFileSync(`/proc/${path}`, "utf8");
  } catch {
    return "";
  }
}

const field = (path, name) => Number(new RegExp(`^${name}:\\s*(\\d+) kB`, "m").exec(proc(path))?.[1] ?? 0) / 1024;

/** The most that this process has had resident. On Linux, `maxRSS` can be the parent's. */
export const peakMiB = () => field("self/status", "VmHWM") || process.resourceUsage().maxRSS / 1024;

/** What a server and its children hold now, with the pages they share counted once. Known only on Linux. */
export function serverMiB(pid) {
  const pids = [pid, ...(proc(`${pid}/task/${pid}/children`).match(/\d+/g) ?? [])];
  return pids.reduce((total, each) => total + field(`${each}/smaps_rollup`, "Pss"), 0) || undefined;
}

/** What this process holds once its garbage is collected. Handles are timers, sockets and, on Linux, open files. */
export async function holdings() {
  // What one collection finalises is freed by the next.
  for (let round = 0; round < 3; round++) await nextTurn(globalThis.gc());
  const { heapUsed, rss } = process.memoryUsage();
  const files = existsSync("/proc/self/fd") ? readdirSync("/proc/self/fd") : [];
  return {
    heapMiB: heapUsed / MIB,
    rssMiB: rss / MIB,
    handles: files.length + process.getActiveResourcesInfo().length,
  };
}
