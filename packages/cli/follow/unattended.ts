import { setTimeout as sleep } from "node:timers/promises";
import type { Run, RunResult } from "#troupe";

const NEAR_MS = 60_000;
const LOOK_AGAIN_MS = 500;

const awaitedPeople = ({ waiting }: RunResult) =>
  JSON.stringify(
    waiting.flatMap((wait) =>
      wait.kind === "question" ? [wait.questionId] : wait.kind === "signal" ? [wait.name] : [],
    ),
  );

/** Waits until the run ends, is paused, or waits for someone and has no timer about to fire. */
export async function followUnattended(run: Run): Promise<RunResult> {
  let [awaited, horizon] = ["", 0];
  for (;;) {
    const result = await run.settled();
    if (result.status !== "waiting") return result;
    // The horizon stands while the same people are awaited, or a branch that ticks for ever would hold the process.
    if (awaited !== awaitedPeople(result)) [awaited, horizon] = [awaitedPeople(result), Date.now() + NEAR_MS];
    const due = result.waiting.reduce(
      (first, { kind, until = Infinity }) => (kind === "timer" ? Math.min(first, until) : first),
      Infinity,
    );
    if (due > horizon) return result;
    await sleep(Math.max(1, Math.min(due - Date.now(), LOOK_AGAIN_MS)));
  }
}
