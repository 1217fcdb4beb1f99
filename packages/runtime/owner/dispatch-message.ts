import {
  actorOf,
  addressOf,
  certain,
  messageServedBy,
  failedMessagesOf,
  guestOf,
  identityOf,
  isBudgeted,
  isRetriedByCaller,
  lacksPlace,
  type Past,
  requesterOf,
  type RunState,
  scopeOf,
  settingsOf,
  shapeOfTask,
  sizeOf,
  type Task,
  type WaitRef,
} from "#core";
import type { Dispatch } from "../cluster/messages.ts";

export function actorKeyOf(task: Task): string {
  const { scope, name } = addressOf(task);
  return `${scope}/${name}`;
}

/** The call whose handler alone holds some of the task's code. The task must run beside it. */
export function hostOf(state: RunState, task: Task): WaitRef | undefined {
  const { host } = scopeOf(state, task.scope).code;
  if (task.guest && task.caller && guestOf(state, task.caller)?.listedAs === undefined) return task.caller;
  return host && guestOf(state, host)?.listedAs === undefined ? host : undefined;
}

/** Only a worker has the code that gives them, so such a task goes to one first, without a permit. */
export const lacksLimitKeys = (state: RunState, task: Task): boolean =>
  !task.limitKeys && shapeOfTask(state, task).limitsByKey === true;

export function hasMail(state: RunState, task: Task): boolean {
  const actor = actorOf(state, task);
  const alarms = actor?.rung !== task.id && state.tasks.has(actor?.rung ?? 0) ? 1 : 0;
  return actor !== undefined && sizeOf(actor.mailbox) > alarms;
}

/** Everything that a worker needs to run the task's handler from its top. */
export function describeTask(state: RunState, task: Task, lease: number, workerHasVersion?: number): Dispatch {
  const { log } = task;
  const { version = 0, patches } = actorOf(state, task) ?? {};
  const { seed } = certain(state.seeds.at(-1), "seed");
  const randomSeed = state.seeds.findLast(({ fromTask }) => fromTask <= task.id)?.seed;

  const { params, options } = settingsOf(state);

  const dispatch: Dispatch = {
    type: "dispatch",
    runId: state.id,
    executor: task.node,
    from: task.from,
    task: task.id,
    lease,
    attempt: task.attempt,
    sentAt: task.sentAt ?? state.createdAt,
    basis: [log?.lease ?? 0, log?.reports ?? 0],
    signature: state.signature,
    code: scopeOf(state, task.scope).code,
    params,
    called: (task.caller ?? task.delivery ?? task.background) !== undefined,
    identity: identityOf(state, task),
    seed,
    actor: { key: actorKeyOf(task), version },
  };
  if (task.message) dispatch.message = task.message.value;
  // The latest message is what holds, however old, so no default may let it lapse.
  if (task.message?.latest !== undefined) dispatch.expiresAt = Infinity;
  if (task.message?.expiresAt !== undefined) dispatch.expiresAt = task.message.expiresAt;
  if (lacksPlace(state, task)) dispatch.findsPlace = true;
  if (lacksLimitKeys(state, task)) dispatch.findsLimitKeys = true;
  if (task.priorAttempts) dispatch.priorAttempts = task.priorAttempts;
  if (isRetriedByCaller(state, task)) dispatch.resumable = true;
  if (isBudgeted(state, task)) dispatch.budgeted = true;
  if (task.delivery) dispatch.messageId = task.delivery.id;
  if (task.delivery?.stepSeed) dispatch.stepSeed = task.delivery.stepSeed;
  const current = messageServedBy(state, task);
  if (current) dispatch.messageTask = current.id;
  if (task === current) dispatch.interruptible = true;
  if (task === current && state.inbox?.failed) dispatch.failed = failedMessagesOf(state);
  if (task.interrupted) dispatch.interrupted = true;
  if (task.outpost) dispatch.outpost = task.outpost;
  if (task.background) dispatch.background = true;
  if (task.endedCall) dispatch.endedCall = task.endedCall;
  const { replyTo, fromDomain } = current?.delivery ?? {};
  // A run of that name in this domain would be another one.
  if (replyTo && replyTo.domain === undefined) dispatch.callerRun = replyTo.run;
  if (fromDomain !== undefined) dispatch.fromDomain = fromDomain;
  const requester = requesterOf(state, task);
  if (requester) dispatch.requester = requester;
  if (options) dispatch.options = options;
  if (state.tags) dispatch.tags = state.tags;
  if (task.guest) dispatch.guestOf = task.caller;
  const guest = dispatch.guestOf && guestOf(state, dispatch.guestOf)?.listedAs;
  const graph = dispatch.code.host && guestOf(state, dispatch.code.host)?.listedAs;
  if (guest ?? graph) dispatch.listed = { guest, graph };
  if (state.forkPoint) dispatch.fork = { changed: state.forkPoint.changed ?? [], actors: !state.sparesActors };
  if (state.trial) {
    dispatch.fork = { changed: state.trial.varied.params, actors: !state.sparesActors };
    if (!state.trial.used) dispatch.varied = state.trial.varied;
  }
  if (randomSeed !== seed) dispatch.randomSeed = randomSeed;
  if (version > 0 && version !== workerHasVersion) dispatch.actor.patches = patches?.slice();
  if (hasMail(state, task)) dispatch.mail = true;
  if (state.secretMarks) dispatch.secretMarks = state.secretMarks;
  if (log) dispatch.past = pastOf(task);
  return dispatch;
}

export function pastOf({ log }: Task): Past | undefined {
  return (
    log && {
      completions: log.completions.slice(),
      waiting: [...log.waits.keys()],
      nested: [...log.waits].flatMap(([key, wait]) => (wait.kind === "backoff" && wait.nested ? key : [])),
      written: log.written,
      earlierWrites: log.earlierWrites,
      renewals: [...(log.renewals ?? [])],
      clock: log.clock.slice(),
      emitted: log.emitted,
    }
  );
}
