import { backoffMs, pause } from "#io";
import type { Run } from "#troupe";
import { quote } from "#troupe/internal";
import type { Output } from "../print/output.ts";
import { describeAbsentNode, indented } from "../print/runs.ts";

/** Each look reads the run, which is costly for a large one. */
const LOOKS = { firstMs: 1000, longestMs: 8000, factor: 1.5 };

/** Says so when the run has work that no live node can take, until `signal` aborts. No event tells of that. */
export async function mentionAbsentNodes(output: Output, run: Run, signal: AbortSignal): Promise<void> {
  let told = new Set<string>();
  for (let looks = 0; await pause(backoffMs(LOOKS, looks), { signal }); looks++) {
    // Whoever waits for the result reports a store that fails.
    const result = await run.status().catch(() => undefined);
    if (signal.aborted) return;
    if (!result) continue;
    const absent = result.waiting.flatMap((wait) => (wait.kind === "node" ? [describeAbsentNode(wait)] : []));
    const fresh = [...new Set(absent)].filter((line) => !told.has(line));
    if (fresh.length > 0) output.note([`Run ${quote(run.id)} is waiting for:`, ...indented(fresh)].join("\n"));
    told = new Set(absent);
  }
}
