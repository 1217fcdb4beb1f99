import { type Cancel, messageOf, type Requester, type RunState, type RunWatcher, storageKey, TroupeError } from "#core";
import { borderSubjects, type Found } from "../domains/messages.ts";
import type { Cursor } from "../store/run-store.ts";
import type { Session } from "./session.ts";

type Ending = "done" | "failed";
type AskHub = (requester: Requester) => Promise<Ending | undefined>;

const ANSWER_MS = 2000;

/** A run that is not in its store will never finish its work, and so counts as failed. */
function outcomeOf(state: RunState | undefined, { task }: Requester): Ending | undefined {
  if (!state) return "failed";
  if (state.ending) return state.ending.status === "done" ? "done" : "failed";
  if (task === undefined || state.tasks.has(task)) return undefined;
  return state.inbox?.failedTasks?.includes(task) ? "failed" : "done";
}

function onFailure(session: Session, askHub: AskHub, requester: Requester, listener: () => void): Cancel {
  const { backend, logger } = session.env;
  const run = storageKey(requester.run);
  let cursor: Cursor | undefined;
  let unsubscribe: Cancel | undefined;
  let reading = false;
  let stopped = false;

  function stop() {
    stopped = true;
    clearInterval(timer);
    unsubscribe?.();
  }

  const judge = (state: RunState | undefined) => settle(outcomeOf(state, requester));

  function settle(outcome: Ending | undefined) {
    if (stopped || !outcome) return;
    stop();
    if (outcome === "failed") listener();
  }

  async function read() {
    if (requester.seal) return settle(await askHub(requester));
    const { env, links } = await session.inDomain(requester.domain);
    if (stopped) return;
    unsubscribe ??= env.feed.subscribe(run, (notice) => {
      if (notice.type === "status") void (notice.state?.ending ? judge(notice.state) : look());
    });
    // An owner in this process tells of the run's end.
    if (requester.task === undefined && links.owns(run)) return;
    cursor = await (cursor ? env.store.catchUp(run, cursor) : env.store.load(run));
    judge(cursor.state);
  }

  async function look() {
    if (session.closed) stop();
    if (reading || stopped) return;
    reading = true;
    await read().catch((error: unknown) => {
      cursor = undefined;
      logger().debug({ run: requester.run }, `Cannot tell yet whether the run has failed: ${messageOf(error)}`);
    });
    reading = false;
  }

  const timer = setInterval(() => void look(), backend.pollMs).unref();
  void look();
  return stop;
}

/** Reads the run's own store. */
export async function endingOf(session: Session, requester: Requester): Promise<Ending | undefined> {
  const { store } = (await session.inDomain(requester.domain)).env;
  return outcomeOf((await store.load(storageKey(requester.run))).state, requester);
}

/** A board may not read the hub's store, so it asks one of the hub's nodes, and keeps to that one while it answers. */
function hubAskerOf(session: Session): AskHub {
  let node: Found | undefined;
  return async (requester) => {
    const { domains } = session.env;
    const [hub] = requester.seal ?? [];
    if (!domains || hub === domains.own) return endingOf(session, requester);
    const asked = (node ??= await domains.routes.seek({}, hub));
    const answer =
      asked && (await domains.exchange.ask<{ ending?: Ending }>(borderSubjects.outcome(asked), requester, ANSWER_MS));
    if (answer) return answer.ending;
    node = undefined;
    throw new TroupeError("STORE_UNAVAILABLE", "None of the hub's nodes is in reach.");
  };
}

export function runWatcherOf(session: Session): RunWatcher {
  const askHub = hubAskerOf(session);
  return {
    hasFailed: async (requester) =>
      (await (requester.seal ? askHub(requester) : endingOf(session, requester))) === "failed",
    onFailure: (requester, listener) => onFailure(session, askHub, requester, listener),
  };
}
