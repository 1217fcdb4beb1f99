import {
  actorQueue,
  digest,
  encodeRecord,
  ensure,
  entryTime,
  executorOfActor,
  hasCode,
  hasEnded,
  ignoring,
  messageOf,
  type QueuedCommand,
  type RunState,
  storageKey,
} from "#core";
import { addressed, decodeCommand, newCommand } from "../cluster/commands.ts";
import type { Environment } from "../environment.ts";
import { mayBeInBacklog, setAside } from "../owner/intake.ts";
import { decodeBatch } from "../store/records.ts";
import { unlessDamaged } from "./damage.ts";
import type { ItemOf } from "./items.ts";

const RUNS_CACHED = 64;

/** So that a long queue for one run does not read that run for each command. */
function cached<T>(cache: Map<string, T>, run: string, read: () => T): T {
  if (cache.size >= RUNS_CACHED && !cache.has(run)) cache.clear();
  return ensure(cache, run, read);
}

/** Whether a node has more to do for the run than to wait for its next deadline. */
const needsWaking = ({ ending, entries, parkedAt, paused, counts, outbox }: RunState): boolean =>
  !ending && (entries > parkedAt || outbox.size > 0 || (counts.ready > 0 && !paused));

/** Gives restored runs what they need in order to go on. All journals must be there, since a fork reads its parent's. */
export class CarryOn {
  readonly #states = new Map<string, Promise<RunState | undefined>>();
  readonly #posted = new Map<string, Promise<Set<string>>>();

  constructor(
    private readonly env: Environment,
    private readonly withdrawn: ReadonlySet<string>,
    /** Whether an earlier attempt may have posted some of the commands. */
    private readonly isRepeat: boolean,
  ) {}

  async queue(item: ItemOf<"command">): Promise<void> {
    const { commands } = this.env.backend;
    const { run, queue, bytes, at } = item;
    // Where there is damage, the command goes back as it was.
    const queued =
      (await this.#addressed(item).catch(ignoring("STORE_CORRUPT"))) ?? (queue !== undefined && { queue, run, bytes });
    if (!queued) return;
    if (at !== undefined) await commands.schedule(at, queued);
    else if (!(this.isRepeat && (await this.#isPosted(queued)))) await commands.post(queued);
  }

  /** Gives false for one that is not needed. */
  async #addressed({ run, bytes: stored, at, late }: ItemOf<"command">): Promise<QueuedCommand | false> {
    // Its cause is a position in another store.
    const { cause, ...command } = decodeCommand(stored);
    if (!late && this.withdrawn.has(command.command)) return false;
    const bytes = encodeRecord(command);
    const state = await cached(this.#states, run, async () => (await this.env.store.load(run)).state);
    if (!state) return "actor" in command && { queue: actorQueue(executorOfActor(command.actor)), run, bytes };
    const isWokenAnyway = command.type === "wake" && at === undefined && needsWaking(state);
    return !isWokenAnyway && { ...addressed(state, command), bytes };
  }

  async #isPosted({ queue, run, bytes }: QueuedCommand): Promise<boolean> {
    const posted = await cached(this.#posted, run, async () => {
      const digests = new Set<string>();
      for await (const each of this.env.backend.commands.waiting(queue, run)) digests.add(digest(each));
      return digests;
    });
    return posted.has(digest(bytes));
  }

  /** `first` and `last` are records of its journal. */
  async run(run: string, first: Uint8Array, last: Uint8Array): Promise<void> {
    try {
      const { summary } = decodeBatch(last, run);
      if (summary && hasEnded(summary.status) && summary.forkedFrom === undefined) return;
      await this.#resume(run, first);
    } catch (error) {
      if (!hasCode(error, "STORE_CORRUPT")) throw error;
      this.env.logger().warn({ run }, `A run was damaged before the backup, and still is: ${messageOf(error)}`);
    }
  }

  async #resume(run: string, first: Uint8Array): Promise<void> {
    const { backend, store } = this.env;
    const cursor = await store.load(run);
    const { state } = cursor;
    if (!state || state.pruned) return;
    // A fork of format 1 has no pin, and this store may believe that it has no such forks.
    if (state.forkedFrom !== undefined && !state.pinsParent) {
      const [entry] = unlessDamaged(() => decodeBatch(first, run))?.entries ?? [];
      const parent = entry?.type === "forked" ? entry.parent.id : state.forkedFrom;
      await store.pins.put(storageKey(parent), run, { fork: state.id, sharesHistory: true });
    }
    if (state.ending) return;

    const wake = () => addressed(state, newCommand({ type: "wake" }));
    const deadline = state.paused ? undefined : state.deadlines[0]?.at;
    const isAwake = needsWaking(state);
    if (isAwake && !state.paused && state.counts.ready > 0 && mayBeInBacklog(state)) return setAside(this.env, state);
    // Its owner stays behind, which is no crash of the run's doing.
    if (state.owner) await store.tryAppend(run, cursor, { type: "parked", at: entryTime(state, backend.clock) });
    if (isAwake) await backend.commands.post(wake());
    // Its timer may have gone off while the backup was being taken.
    else if (deadline !== undefined) await backend.commands.schedule(deadline, wake());
  }
}
