import {
  type Action,
  actorOf,
  advance,
  type Completed,
  currentMessage,
  ensure,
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
  type WaitRef,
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
  /** The name of the node that worked on it last. */
  node?: string;
  /** The event at which it ended, or else its latest. */
  seq: number;
  /** In a keyed actor: the id of the message that it worked for. */
  message?: string;
  /** Whether release 0.1.0 recorded it. */
  isOfFormat1: boolean;
}

/** A message to the keyed actor `actor`, from the call `key`. */
export interface SentMessage {
  actor: string;
  key: string;
  isAnswered: boolean;
}

export interface Recording {
  /** In the order of delivery. */
  turns: RecordedTurn[];
  shape: GraphShape;
  /** By the task that sent them, and by their ids. */
  sent: Map<number, Map<string, SentMessage>>;
  /** Set on a keyed actor that has dropped its earlier messages' history. */
  isTrimmed: boolean;
}

function noteSent(sent: Recording["sent"], state: RunState, entry: Entry): void {
  const note = ({ task, key }: WaitRef, id: string, actor: string, isAnswered: boolean) => {
    const ofTask = ensure(sent, task, () => new Map<string, SentMessage>());
    if (isAnswered || !ofTask.has(id)) ofTask.set(id, { actor: ofTask.get(id)?.actor ?? actor, key, isAnswered });
  };
  if (entry.type === "reply") note(entry.caller, entry.id, entry.from ?? "", true);
  for (const number of entry.type === "posted" ? entry.letters : []) {
    const { request } = state.outbox.get(number) ?? {};
    if (request?.type === "message" && request.replyTo) note(request.replyTo.caller, request.id, request.actor, false);
  }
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
    message: currentMessage(state)?.delivery?.id,
    node: task.log?.node,
    isOfFormat1: !state.format,
  };
}

/** Every message that a run has worked on; of a keyed actor, those whose history it still has. */
export async function recordingOf(store: RunStore, id: string): Promise<Recording> {
  const turns: RecordedTurn[] = [];
  const open = new Map<number, { task: Task; turn: RecordedTurn }>();
  const sent: Recording["sent"] = new Map();
  /** For each gap in the history, the message that had been begun before it, if any. */
  const cut: (string | undefined)[] = [];
  const pruned = () => {
    throw new TroupeError("RUN_PRUNED", `Run ${quote(id)} cannot be replayed: some of its history has been pruned.`);
  };
  const onGap = (state: RunState) => {
    if (!state.shape.keyed) pruned();
    const current = currentMessage(state);
    cut.push(current?.log && current.delivery?.id);
    open.clear();
  };
  const beforeEntry = (state: RunState | undefined, entry: Entry) => {
    const restored = entry.type === "restored" && advance(undefined, entry).state;
    if (restored && restored.shape.keyed) onGap(restored);
    if (state) noteSent(sent, state, entry);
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
    const turn = { ...turnOf(state, task, actions), node: ends.node };
    const stopped = ends.type === "failed" && ["TIMEOUT", "FORK_FORBIDDEN"].includes(ends.error.code);
    turns.push(stopped ? turn : { ...turn, end: ends });
  };
  const state = requireRun((await store.load(storageKey(id), { beforeEntry, onGap })).state, id);
  if (state.pruned) pruned();

  for (const { task, turn } of open.values()) {
    turns.push({ ...turn, dispatch: { ...turn.dispatch, attempt: task.attempt, past: pastOf(task) } });
  }
  const whole = turns.filter(({ message }) => message === undefined || !cut.includes(message));
  if (cut.length > 0 && whole.length === 0) pruned();
  whole.sort((a, b) => a.dispatch.task - b.dispatch.task);
  return { turns: whole, shape: state.shape, sent, isTrimmed: cut.length > 0 };
}
