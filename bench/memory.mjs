import { readFileSync } from "node:fs";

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
