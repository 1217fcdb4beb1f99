import { type Position, queueOf, type Remains, type RunState } from "#core";
import { backlogLaneOf } from "../cluster/commands.ts";
import { mayBeInBacklog } from "../owner/intake.ts";
import { keyOfRun } from "../store/storage.ts";
import { baseOf } from "../store/trimming.ts";

/** What pruning and erasing share. Every `run` in this folder is a storage key. */

const AT_ONCE = 16;

/** It waits for all that has begun before it throws, so that nothing is still being removed when its caller goes on. */
export async function forAll<T>(items: Iterable<T>, work: (item: T) => Promise<unknown>): Promise<void> {
  const left = [...items].values();
  const worker = async () => {
    for (const item of left) await work(item);
  };
  const ends = await Promise.allSettled(Array.from({ length: AT_ONCE }, worker));
  for (const end of ends) if (end.status === "rejected") throw end.reason;
}

/** The names under which a run keeps things beside its journal, whose tombstone is at `end`, and its state before that. */
export const remainsOf = (run: string, end: Position, last: RunState | undefined): Remains => ({
  run,
  end,
  checkpoints: [run, baseOf(run)],
  registers: [keyOfRun(run)],
  ...(last && !last.pruned && mayBeInBacklog(last) && { lane: backlogLaneOf(queueOf(last), last) }),
});
