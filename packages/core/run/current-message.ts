import type { Requester } from "../graph/requester.ts";
import { memberOf } from "../graph/shape.ts";
import type { TaskIdentity } from "../turn/protocol.ts";
import { callerOf, certain, ROOT_SCOPE, scopeOf } from "./lookups.ts";
import { keepMarks } from "./secret-marks.ts";
import type { RunState, Task } from "./state.ts";

/** A keyed actor works on one message at a time, and takes its caller's identity and settings from it. */

/** The task that a keyed actor is working on. */
export function currentMessage(state: RunState): Task | undefined {
  const holder = state.shape.keyed ? scopeOf(state, ROOT_SCOPE).actors.get(state.shape.start)?.holder : undefined;
  return holder === undefined ? undefined : state.tasks.get(holder);
}

/** Such an actor's calls outlast the messages that begin them, and are part of none. */
export const isKeyedChart = ({ shape }: RunState): boolean =>
  shape.keyed === true && memberOf(shape, shape.start)?.chart !== undefined;

/** The keyed actor's message that the task, or the executor with this id, is working for. */
export function messageServedBy(state: RunState, worker: Task | string): Task | undefined {
  const message = currentMessage(state);
  return worker === message || worker === message?.node || !isKeyedChart(state) ? message : undefined;
}

/** A keyed actor also hands them back with its reply. */
export function learnMarks(state: RunState, marks: readonly string[]): void {
  for (const holder of [state, currentMessage(state)?.delivery]) keepMarks(holder, marks);
}

/** Whom a keyed actor is working for. Any other run works for itself. */
export function requesterOf(state: RunState, task: Task): Requester | undefined {
  const message = messageServedBy(state, task);
  if (!message) return undefined;
  const { requester, replyTo } = message.delivery ?? {};
  if (!replyTo) return { run: state.id, task: message.id };
  return requester ?? { run: replyTo.run, ...(replyTo.domain !== undefined && { domain: replyTo.domain }) };
}

export function identityOf(state: RunState, task: Task): TaskIdentity {
  const { seed } = certain(state.seeds.at(-1), "seed");
  const message = messageServedBy(state, task);
  const idOf = ({ id, attempt }: Task) => `${message ? `${seed}/` : ""}${id}.${attempt}`;
  const caller = state.tasks.get(callerOf(state, task)?.task ?? 0);
  const origin = message?.delivery?.origin;
  const identity: TaskIdentity = { run: message ? (origin?.run ?? `${seed}/${message.id}`) : seed, id: idOf(task) };
  if (caller ?? origin) identity.caller = caller ? idOf(caller) : origin?.id;
  else if (message) identity.alone = true;
  return identity;
}

/** A keyed actor has none of its own, and works with those of its present caller. */
export function settingsOf(state: RunState): Pick<RunState, "params" | "options"> {
  const { params = state.params, options = state.options } = currentMessage(state)?.delivery?.terms ?? {};
  return { params, options };
}
