import {
  awaitedBy,
  currentMessage,
  type Packed,
  type ErrorInfo,
  type ItemCounts,
  type JsonSchema,
  pathOf,
  type RunState,
  type RunSummary,
  type RunUsage,
  type StoredEvent,
  summarize,
  timeoutOf,
  toUsage,
  type Usage,
  usageOf,
  type Waiting,
  waitOf,
} from "#core";
import type { RunStore } from "../store/run-store.ts";
import { reportsOf } from "./reports.ts";
import type { RunEvent } from "./run-event.ts";

export type { RunEvent };

export interface Question {
  id: string;
  question: unknown;
}

export interface OpenQuestion {
  kind: "question";
  questionId: string;
  executor: string;
  path: string;
  schema?: JsonSchema;
  /** Why the last answer was not accepted. */
  problem?: string;
  until?: number;
  /** On a keyed actor: the run that it works for, which shows the same question under an id of its own. */
  shownBy?: string;
}

export interface RunResult<Out = unknown> extends RunSummary {
  /** The last of `outputs`. */
  output: Out | undefined;
  outputs: unknown[];
  /** Why it failed, or was cancelled or set aside. */
  error?: ErrorInfo;
  /** If it is done and has no output: the last message that no edge took, by its sender and its event. */
  dropped?: { executor: string; seq: number };
  /** In `status()`: set if nodes are alive and none of them has the run's code, to a sentence that says so. */
  stranded?: string;
  /** That of its latest event. */
  seq: number;
  questions: Question[];
  /** Everything that the run waits for: its questions in detail, its signals and its timers. */
  waiting: (OpenQuestion | Waiting)[];
  /** In `status()`: how many more waits of each kind there are than it lists. */
  omitted?: Partial<Record<(OpenQuestion | Waiting)["kind"], number>>;
  /** By the id of each `forEach` that has begun. */
  progress?: Record<string, ItemCounts>;
  usage: RunUsage;
  /** In a fork: the `seq` of its first own event, and how much of `usage` it shares with the original. */
  fork?: { at: number; usage: Usage };
}

type StoredQuestion = Pick<OpenQuestion, "executor" | "path" | "problem" | "until" | "shownBy"> & {
  id: string;
  question: Packed;
  schema?: Packed;
};

/** The run's own, and then those of the keyed actors that follow it. */
function* openQuestionsOf(state: RunState): Generator<StoredQuestion> {
  const { followed, replyTo } = currentMessage(state)?.delivery ?? {};
  const shown = followed && replyTo && replyTo.domain === undefined && { shownBy: replyTo.run };
  for (const [id, asker] of state.questions) {
    const [task, wait] = [state.tasks.get(asker.task), waitOf(state, asker)];
    if (!task || wait?.kind !== "question") continue;
    const { question, schema, problem } = wait;
    const about = { executor: task.node, path: pathOf(state, task), ...timeoutOf(task, wait), ...shown };
    yield { id, question, schema, problem, ...about };
  }
  for (const [id, { message, question, schema, problem, until }] of state.actorQuestions ?? []) {
    const { executor = "", path = "" } = state.followers?.get(message) ?? {};
    yield { id, question, schema, problem, executor, path, ...(until !== undefined && { until }), ...shown };
  }
}

/** How many questions a result lists, and how many of each other kind of wait and of the paths in its usage. */
const EVERYTHING = { questions: Infinity, others: Infinity };
/** Programs act on questions, so more of those are listed. */
export const BRIEF = { questions: 1000, others: 100 };

function waitsOf(state: RunState, most: typeof BRIEF) {
  const asked: StoredQuestion[] = [];
  const others: Waiting[] = [];
  const omitted: RunResult["omitted"] = {};
  const open = state.questions.size + (state.actorQuestions?.size ?? 0);
  if (open > most.questions) omitted.question = open - most.questions;
  for (const question of openQuestionsOf(state)) if (asked.push(question) >= most.questions) break;

  const counts: RunResult["omitted"] = {};
  for (const wait of awaitedBy(state)) {
    const count = (counts[wait.kind] = (counts[wait.kind] ?? 0) + 1);
    if (count <= most.others) others.push(wait);
    else omitted[wait.kind] = count - most.others;
  }
  return { asked, others, omitted };
}

/** It reads all that it needs of the state before it awaits anything, since a shared state moves on. */
export async function toResult<Out>(store: RunStore, state: RunState, most = EVERYTHING): Promise<RunResult<Out>> {
  const { asked, others, omitted } = waitsOf(state, most);
  const error = state.ending?.error ?? state.setAside;
  const dropped = state.ending?.status === "done" && state.outputs.length === 0 && state.lastDropped;
  const progress = state.progress && [...state.progress].map(([id, counts]) => [id, { ...counts }] as const);
  const result: RunResult<Out> = {
    ...reportsOf(state),
    ...summarize(state),
    output: undefined,
    outputs: [],
    ...(error && { error }),
    ...(dropped && { dropped }),
    seq: state.seq,
    questions: [],
    waiting: [],
    ...(Object.keys(omitted).length > 0 && { omitted }),
    ...(progress && { progress: Object.fromEntries(progress) }),
    usage: usageOf(state, most.others),
    ...(state.forkPoint && { fork: { at: state.forkPoint.seq, usage: toUsage(state.forkPoint.usage) } }),
  };

  const outputs = (await store.valueOf(state.outputs.slice())) as unknown[];
  for (const { id, question, schema, problem, ...about } of asked) {
    result.questions.push({ id, question: await store.valueOf(question) });
    result.waiting.push({
      kind: "question",
      questionId: id,
      ...(schema && { schema: (await store.valueOf(schema)) as JsonSchema }),
      ...(problem && { problem }),
      ...about,
    });
  }
  return { ...result, output: outputs.at(-1) as Out | undefined, outputs, waiting: result.waiting.concat(others) };
}

export async function toEvent(store: RunStore, event: StoredEvent): Promise<RunEvent> {
  return (event.data ? { ...event, data: await store.valueOf(event.data) } : event) as RunEvent;
}
