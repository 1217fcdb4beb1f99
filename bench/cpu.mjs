import { existsSync, readdirSync, readFileSync } from "node:fs";

/**
 * The time that another process has spent on a CPU, known only on Linux. Each thread's is there in nanoseconds, where the
 * process's is in hundredths of a second.
 */
export function cpuMsOf(pid) {
  const threads = existsSync(`/proc/${pid}`) ? readdirSync(`/proc/${pid}/task`) : [];
  return threads.reduce((ms, id) => ms + parseInt(readFileSync(`/proc/${pid}/task/${id}/schedstat`, "utf8")) / 1e6, 0);
}
