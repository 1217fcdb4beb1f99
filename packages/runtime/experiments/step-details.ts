import {
  type Action,
  actorOf,
  advance,
  digest,
  type Entry,
  failedMessagesOf,
  isObject,
  isPlain,
  LastRequests,
  type Reference,
  referenceIn,
  type RunState,
  settingsOf,
  storageKey,
  type StoredEvent,
  type Task,
  unpack,
} from "#core";
import type { Environment } from "../environment.ts";
import { stateOfActor } from "../store/compaction.ts";

/** What a model was sent, as the sanitizer left it. Its other fields are the call's settings, such as `temperature`. */
export interface SentRequest {
  provider: string;
  model: string;
  /** Each is a `ChatMessage`. The instructions have the role `system`. */
  messages: { role: string; content: unknown; [field: string]: unknown }[];
  tools?: { name: string; description?: string; parameters: Record<string, unknown> }[];
  [setting: string]: unknown;
}

export interface StepDetails {
  /** At a model's step. */
  request?: SentRequest;
  /** At a tool's step: its arguments. */
  args?: unknown;
}

type StepAction = Extract<Action, { type: "step" }>;

/** Each object and list in a value, itself included. */
function* containersIn(value: unknown): Generator<object> {
  if (!isObject(value) || ArrayBuffer.isView(value)) return;
  yield value;
  for (const part of partsOf(value)) yield* containersIn(part);
}

const partsOf = (value: object): unknown[] =>
  value instanceof Map || value instanceof Set ? [...(value as Set<unknown>).values()] : Object.values(value);

/** All that the task's handler could have read a file from, the likeliest first. */
async function* valuesOf({ store, backend }: Environment, state: RunState, task: Task, steps: StepAction[]) {
  const [actor, { params }] = [actorOf(state, task), settingsOf(state)];
  if (task.message) yield await store.valueOf(task.message.value);
  if (actor) yield await stateOfActor(backend.blobs, actor);
  for (const each of [...(task.log?.completions ?? []), ...steps])
    if ("value" in each && each.value) yield await store.valueOf(each.value);
  yield await store.valueOf([state.input, params, ...failedMessagesOf(state).map(({ kept }) => kept)]);
  for (const { shared } of state.scopes.values()) yield shared;
}

/** Puts the files back, in place. One that the run has not stored in that form is left out. */
async function restoreFiles(request: unknown, values: AsyncIterable<unknown>): Promise<void> {
  let missing: (Reference & { holder: Record<string, unknown>; field: string })[] = [];
  for (const holder of [...containersIn(request)].filter(isPlain)) {
    for (const [field, value] of Object.entries(holder)) {
      const reference = referenceIn(value);
      if (!reference) continue;
      missing.push({ ...reference, holder, field });
      delete holder[field];
    }
  }
  if (missing.length === 0) return;
  for await (const value of values) {
    for (const content of [...containersIn([value])].flatMap(partsOf)) {
      if (typeof content !== "string" && !(content instanceof Uint8Array)) continue;
      if (!missing.some(({ length }) => length === content.length)) continue;
      const found = digest(content);
      for (const { holder, field } of missing.filter((each) => each.digest === found)) holder[field] = content;
      missing = missing.filter((each) => each.digest !== found);
    }
    if (missing.length === 0) return;
  }
}

/** The steps that an entry stores, and their task. */
function stepsIn(before: RunState | undefined, entry: Entry): { task?: Task; all: StepAction[] } {
  const report = entry.type === "forked" ? entry.carried : "actions" in entry ? entry : undefined;
  const all = report?.actions?.filter((action) => action.type === "step") ?? [];
  return { task: report && before?.tasks.get(report.task), all };
}

/** Tells of each request in a run's history, in one read. A file in it is only a reference to its content. */
export async function readRequests(
  { store }: Environment,
  id: string,
  tell: (seq: number, request: SentRequest) => void,
): Promise<void> {
  const events: StoredEvent[] = [];
  let requests: (Uint8Array[] | undefined)[] = [];
  await store.load(storageKey(id), {
    events,
    beforeEntry(before, entry) {
      const { task, all } = stepsIn(before, entry);
      const last = before && task && new LastRequests(before, task);
      requests = all.map(({ key, request }) => request && last?.add(key, request));
      events.length = 0;
    },
    onEntry() {
      for (const [index, { seq }] of events.filter(({ step }) => step !== undefined).entries()) {
        const pieces = requests[index];
        if (pieces) tell(seq, unpack(Buffer.concat(pieces)) as SentRequest);
      }
    },
  });
}

/** What was stored with the step that the event `seq` tells of, if it tells of one. `entry` made that event. */
export async function stepDetails(env: Environment, before: RunState, entry: Entry, seq: number): Promise<StepDetails> {
  const { task, all } = stepsIn(before, entry);
  if (!task || !all.some(({ request, args }) => request ?? args)) return {};

  const events: StoredEvent[] = [];
  advance(env.store.copy(before), entry, events);
  const index = events.filter(({ step }) => step !== undefined).findIndex((event) => event.seq === seq);
  const steps = all.slice(0, index + 1);
  const last = new LastRequests(before, task);
  const pieces = steps.map(({ key, request }) => request && last.add(key, request)).at(-1);
  const args = steps.at(-1)?.args;
  const request = pieces && (unpack(Buffer.concat(pieces)) as SentRequest);
  await restoreFiles(request, valuesOf(env, before, task, steps));
  return { ...(request && { request }), ...(args && { args: await env.store.valueOf(args) }) };
}
