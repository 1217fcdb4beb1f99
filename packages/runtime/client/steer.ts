import {
  advance,
  appliedCommand,
  type Command,
  entryTime,
  isMeantFor,
  partsOf,
  type RunState,
  storageKey,
} from "#core";
import { addressed } from "../cluster/commands.ts";
import { withoutRepeats } from "../store/receipts.ts";
import { type Cursor, needsCheckpoint, requireRun } from "../store/run-store.ts";
import type { Session } from "./session.ts";
import { Watch } from "./watch.ts";

/** An owner that is alive has applied a command long before this. */
const PROMPT_MS = 40;

/** The requests that come in numbers. None of them ends or pauses a run. */
const FREQUENT = new Set<Command["type"]>(["signal", "answer", "question", "wake"]);

/**
 * Queues a command, and returns once it is in the journal or the run has ended, with a cursor that has come that far.
 * If no live node owns the run, this process appends the entries itself: the journal's compare-and-set makes that
 * safe, and the queued command still brings a node to carry on.
 */
export async function steer(session: Session, id: string, loaded: Cursor, command: Command): Promise<Cursor> {
  const { backend, store } = session.env;
  const run = storageKey(id);
  const watch = new Watch(session, run, "status");
  let cursor = loaded;
  try {
    const posting = backend.commands.post(addressed(requireRun(cursor.state, id), command));
    // An owner in this process applies it meanwhile, so that both writes share a commit.
    const ownedHere = session.links.owns(run);
    if (ownedHere) session.links.toOwner(run, { type: "command", command });
    // If only the queue refuses it, that owner carries it out all the same, and an error would have it sent twice.
    const queued = await (ownedHere ? posting.catch(() => false) : posting);
    if (!ownedHere) session.links.toOwner(run, { type: "command", command });

    for (const since = performance.now(); ;) {
      // A tombstone does not say which run of its id it was, and has ended either way.
      const isSameRun = cursor.state && (cursor.state.pruned ?? isMeantFor(cursor.state, command));
      const state = requireRun(isSameRun ? cursor.state : undefined, id);
      if (appliedCommand(state, command.command) || state.ending) return cursor;

      const waitedMs = performance.now() - since;
      if (await hasLiveOwner(session, state, waitedMs)) {
        await watch.next(Math.min(Math.max(waitedMs, PROMPT_MS), backend.pollMs), true);
        await store.catchUp(run, cursor);
      } else if (queued === false) {
        await posting;
      } else {
        cursor = await appendAsClient(session, run, { ...cursor, state }, command);
      }
    }
  } finally {
    watch.close();
  }
}

/** Makes one try, and gives the run as it then is. Others may hold the cursor's state, so that gets only stored entries. */
async function appendAsClient(
  { env: { backend, store, feed } }: Session,
  run: string,
  cursor: Cursor & { state: RunState },
  command: Command,
): Promise<Cursor> {
  const { state } = cursor;
  const { fresh } = await withoutRepeats(backend, state, command);
  const at = entryTime(state, backend.clock);
  const entries = partsOf(fresh).map((part) => ({ ...part, byClient: true as const, at }));

  let latest: Cursor;
  // A record tells the run's status, for lists. Finding that out takes a copy of the run, which a large one is spared.
  if (cursor.checkpointBytes > 0 && entries.every(({ type }) => FREQUENT.has(type))) {
    if (!(await store.tryAppendUnapplied(run, cursor, entries))) return store.reread(run, cursor);
    latest = await store.catchUp(run, cursor);
  } else {
    const copy = { ...cursor, state: store.copy(state) };
    for (const entry of entries) advance(copy.state, entry);
    if (!(await store.tryAppendApplied(run, copy, entries))) return store.reread(run, cursor);
    latest = copy;
  }
  feed.tellAll(run, { type: "status" });
  if (!needsCheckpoint(latest)) return latest;

  // Another process may have saved a checkpoint since this cursor was read.
  latest = await store.load(run);
  if (latest.state && needsCheckpoint(latest))
    await store.save(run, store.checkpointAt(latest, store.snapshot(latest.state)));
  return latest;
}

async function hasLiveOwner(session: Session, { id, owner }: RunState, waitedMs: number): Promise<boolean> {
  if (waitedMs > session.env.backend.leaseMs) return false;
  if (session.links.owns(storageKey(id))) return true;
  if (!owner) return false;
  return waitedMs < PROMPT_MS || (await session.nodes()).some((node) => node.id === owner.node);
}
