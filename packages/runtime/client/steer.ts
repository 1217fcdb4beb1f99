import {
  appliedCommand,
  type Command,
  conform,
  conformToJsonSchema,
  entryTime,
  isMeantFor,
  type JsonSchema,
  quote,
  type Request,
  type RunState,
  storageKey,
  TroupeError,
  type Packed,
  unpack,
  waitOf,
} from "#core";
import { addressed, commandFor } from "../cluster/commands.ts";
import { randomId } from "../ids.ts";
import { spill } from "../store/large-values.ts";
import { withoutRepeats } from "../store/receipts.ts";
import { type Cursor, needsCheckpoint, requireRun } from "../store/run-store.ts";
import type { Session } from "./session.ts";
import { Watch } from "./watch.ts";

/** An owner that is alive has applied a command long before this. */
const PROMPT_MS = 40;

/**
 * Queues a request, and returns once it is in the journal or the run has ended. Gives the run's state and whether
 * the request took effect. If no live node owns the run, this process appends the entry itself: the journal's
 * compare-and-set makes that safe, and the queued command still brings a node to carry on.
 */
export async function steer(
  session: Session,
  id: string,
  loaded: Cursor,
  request: Request,
): Promise<[RunState, boolean]> {
  const { backend, store, feed } = session.env;
  const run = storageKey(id);
  const command = commandFor(requireRun(loaded.state, id), await spill(backend.blobs, run, request, randomId(8)));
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
      const state = requireRun(cursor.state && isMeantFor(cursor.state, command) ? cursor.state : undefined, id);
      const [appliedAt, accepted = false] = appliedCommand(state, command.command) ?? [];
      if (appliedAt !== undefined || state.ending) return [state, accepted];

      const waitedMs = performance.now() - since;
      if (await hasLiveOwner(session, state, waitedMs)) {
        await watch.next(Math.min(Math.max(waitedMs, PROMPT_MS), backend.pollMs), true);
        await store.catchUp(run, cursor);
      } else if (queued === false) {
        await posting;
      } else if (await appendAsClient(session, run, { cursor, state }, command)) {
        feed.tellAll(run, { type: "status" });
        if (needsCheckpoint(cursor)) await store.save(run, store.checkpointAt(cursor, store.snapshot(state)));
      } else {
        cursor = await store.load(run);
      }
    }
  } finally {
    watch.close();
  }
}

async function appendAsClient(
  { env: { backend, store } }: Session,
  run: string,
  { cursor, state }: { cursor: Cursor; state: RunState },
  command: Command,
): Promise<boolean> {
  const { fresh } = await withoutRepeats(backend, state, command);
  return store.tryAppend(run, cursor, { ...fresh, byClient: true, at: entryTime(state, backend.clock) });
}

async function hasLiveOwner(session: Session, { id, owner }: RunState, waitedMs: number): Promise<boolean> {
  if (waitedMs > session.env.backend.leaseMs) return false;
  if (session.links.owns(storageKey(id))) return true;
  if (!owner) return false;
  return waitedMs < PROMPT_MS || (await session.nodes()).some((node) => node.id === owner.node);
}

export function closedQuestion(state: RunState, questionId: string): TroupeError {
  const number = /^q([1-9]\d*)$/.exec(questionId)?.[1];
  const about = `${quote(String(questionId))} of run ${quote(state.id)}`;
  if (number !== undefined && Number(number) <= state.counts.questions) {
    return new TroupeError("ALREADY_ANSWERED", `Question ${about} has already been answered or withdrawn.`);
  }
  const open = [...state.questions.keys(), ...(state.actorQuestions?.keys() ?? [])];
  const hint = open.length > 0 ? `Open: ${open.slice(0, 10).join(", ")}.` : "It has no open question.";
  return new TroupeError("UNKNOWN_QUESTION", `There is no question ${about}. ${hint}`);
}

/** Throws unless the question is open and the value fits its schema. */
export async function checkAnswer(
  session: Session,
  state: RunState,
  questionId: string,
  packed: Packed,
): Promise<void> {
  const value = unpack(packed);
  const asker = state.questions.get(questionId);
  const wait = asker && waitOf(state, asker);
  if (wait?.kind !== "question" || (wait.until ?? Infinity) <= session.env.backend.clock.now()) {
    throw closedQuestion(state, questionId);
  }
  const what = `The answer to ${questionId}`;
  const schema = asker && session.node?.worker.answerSchemas.find(storageKey(state.id), asker);
  if (schema) await conform(schema, value, "INVALID_ANSWER", what);
  else if (wait.schema) {
    await conformToJsonSchema(
      (await session.env.store.valueOf(wait.schema)) as JsonSchema,
      value,
      "INVALID_ANSWER",
      what,
    );
  }
}
