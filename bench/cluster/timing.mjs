import { setTimeout as delay } from "node:timers/promises";

const POLL_MS = 50;

export async function timed(work) {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}

/** The sample's own time limit ends a wait that is in vain. */
export async function until(holds) {
  while (!(await holds())) await delay(POLL_MS);
}
