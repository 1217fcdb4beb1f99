import {
  type Action,
  actorOf,
  type Completed,
  type Entry,
  type Failed,
  graphOf,
  type GraphShape,
  type PatchLog,
  pathOf,
  quote,
  type RunState,
  scopeOf,
  storageKey,
  type Task,
  TroupeError,
} from "#core";
import type { Dispatch } from "../cluster/messages.ts";
import { describeTask, pastOf } from "../owner/dispatch-message.ts";
import { requireRun, type RunStore } from "../store/run-store.ts";

/** The last attempt at one message, as the journal has it. */
export interface RecordedTurn {
  dispatch: Dispatch;
  path: string;
  graph: GraphShape;
  /** The actor's state before it: the first `length` of these. */
  state: { patches: PatchLog; length: number };
  /** What it recorded, each with the first event of the entry that held it. */
  actions: { action: Action; seq: number }[];
  /** Absent if it was cancelled, was stopped from outside, or is still at work. */
  end?: Completed | Failed;
  /** The event at which it ended, or else its latest. */
  seq: number;
}

function turnOf(state: RunState, task: Task, actions: RecordedTurn["actions"]): RecordedTurn {
  const { version = 0, patches = [] } = actorOf(state, task) ?? {};
  return {
    dispatch: describeTask(state, task, 0, version),
    path: pathOf(state, task),
    graph: graphOf(state, scopeOf(state, task.scope)),
    state: { patches, length: patches.length },
    actions,
    seq: state.seq + 1,
  };
}

/** Every message that a run has worked on, in the order of delivery. */
export async function recordingOf(store: RunStore, id: string): Promise<{ turns: RecordedTurn[]; shape: GraphShape }> {
  const turns: RecordedTurn[] = [];
  const open = new Map<number, { task: Task; turn: RecordedTurn }>();
  const beforeEntry = (state: RunState | undefined, entry: Entry) => {
    const report = entry.type === "forked" ? entry.carried : "task" in entry && "actions" in entry ? entry : undefined;
    const ends = entry.type === "completed" || entry.type === "failed" ? entry : undefined;
    const task = state?.tasks.get((report ?? ends)?.task ?? 0);
    if (!state || !task) return;
    const known = open.get(task.id)?.turn;
    // One that its caller's retry has taken up again makes its own writes, like any new attempt.
    const isResumed = known?.dispatch.priorAttempts !== task.priorAttempts;
    const earlier = isResumed ? undefined : known;
    const actions = earlier?.actions ?? known?.actions.filter(({ action }) => action.type !== "writes") ?? [];
    for (const action of report?.actions ?? []) actions.push({ action, seq: state.seq + 1 });
    if (!ends)
      return void open.set(task.id, {
        task,
        turn: Object.assign(earlier ?? turnOf(state, task, actions), { seq: state.seq + 1 }),
      });

    if (ends.type === "failed" && ends.retryInMs !== undefined) {
      // The next attempt makes its own writes, and keeps these steps.
      const turn = { ...turnOf(state, task, []), actions: actions.filter(({ action }) => action.type !== "writes") };
      return void open.set(task.id, { task, turn });
    }
    open.delete(task.id);
    const turn = turnOf(state, task, actions);
    const stopped = ends.type === "failed" && ["TIMEOUT", "FORK_FORBIDDEN"].includes(ends.error.code);
    turns.push(stopped ? turn : { ...turn, end: ends });
  };
  const pruned = () => {
    throw new TroupeError("RUN_PRUNED", `Run ${quote(id)} cannot be replayed: some of its history has been pruned.`);
  };
  const state = requireRun((await store.load(storageKey(id), { beforeEntry, onGap: pruned })).state, id);
  if (state.pruned) pruned();

  for (const { task, turn } of open.values()) {
    turns.push({ ...turn, dispatch: { ...turn.dispatch, attempt: task.attempt, past: pastOf(task) } });
  }
  return { turns: turns.sort((a, b) => a.dispatch.task - b.dispatch.task), shape: state.shape };
}
