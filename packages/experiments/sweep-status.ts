import { hosts } from "#host";
import type { Troupe } from "#runtime";
import type { Attendance } from "./attendance.ts";
import { hasFailed, type Reading, type SweepRun } from "./sweep-runs.ts";

/**
 * `waiting`: a run is paused, or waits for an answer or a signal. `stopped`: work is left, and nobody is doing it.
 * `failed`: no work is left, and a run has failed or could not be scored.
 */
export type SweepStatus = "running" | "waiting" | "stopped" | "done" | "failed";

/** Whether it has yet to end, or to be scored. */
export const isPending = (run: SweepRun, { scorer }: Attendance): boolean =>
  run.status === "done"
    ? scorer !== undefined && run.score === null && run.error === undefined && !run.pruned
    : !hasFailed(run);

export async function statusOf(
  troupe: Troupe,
  readings: Reading[],
  attendance: Attendance,
  isAttended: boolean,
): Promise<SweepStatus> {
  if (!readings.some(({ run }) => isPending(run, attendance)))
    return readings.some(({ run }) => hasFailed(run) || run.error !== undefined) ? "failed" : "done";
  if (isAttended) return "running";

  // Runs that have begun go on without the sweep, on any node that has their workflow.
  const needed = readings.flatMap(({ needs }) => (typeof needs === "object" ? needs.nodeFor : []));
  const nodes = needed.length > 0 ? await troupe.nodes() : [];
  if ([...new Set(needed)].some((name) => nodes.some((node) => hosts(node, name)))) return "running";
  return needed.length === 0 && readings.some(({ needs }) => needs === "someone") ? "waiting" : "stopped";
}
