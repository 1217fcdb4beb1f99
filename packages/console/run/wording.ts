import type { RunEvent, Status } from "#server/shapes";
import { moment } from "../data/format.ts";
import type { IconName } from "../parts/icon.tsx";

export interface Wording {
  icon: IconName;
  tone?: Status;
  /** Who it is about, if anyone. */
  subject?: string;
  phrase: string;
  /** What its data is called. */
  data: string;
}

type Look = [phrase: string, icon: IconName, tone?: Status, data?: string];

/** `%` stands for the name of the step, signal, target or event. */
const LOOKS: Partial<Record<string, Look>> = {
  "run.started": ["Run started", "play", undefined, "Input"],
  "run.forked": ["Forked from %", "fork", "paused"],
  "run.claimed": ["A node took the run", "nodes"],
  "run.migrated": ["Moved to new code", "arrow"],
  "run.unmovable": ["Could not move to new code", "failed", "waiting"],
  "run.paused": ["Run paused", "paused", "paused", "Next input"],
  "run.resumed": ["Run resumed", "play"],
  "run.retried": ["Run retried", "retry"],
  "run.restarted": ["Run started again", "retry"],
  "run.done": ["Run finished", "done", "done"],
  "run.failed": ["Run failed", "failed", "failed"],
  "run.cancelled": ["Run cancelled", "cancelled", "cancelled"],
  "executor.completed": ["finished", "done", "done", "Output"],
  "executor.retrying": ["failed, and will try again", "retry", "waiting"],
  "executor.failed": ["failed", "failed", "failed"],
  "step.completed": ["%", "step", "done", "Output"],
  "step.retrying": ["% failed, and will be tried again", "retry", "waiting"],
  "step.failed": ["% failed", "failed", "failed"],
  "call.started": ["called %", "arrow"],
  "item.failed": ["failed, and the other items go on", "failed", "failed"],
  "machine.transition": ["changed state", "arrow", undefined, "Transition"],
  "sleep.started": ["began to sleep", "waiting"],
  "sleep.ended": ["woke", "waiting"],
  "question.asked": ["asked", "question", "waiting", "Question"],
  "question.reminder": ["asked again", "question", "waiting", "Question"],
  "question.answered": ["got an answer", "question", "done", "Answer"],
  "question.withdrawn": ["withdrew its question", "question"],
  "signal.awaited": ["awaits the signal %", "signal", "waiting"],
  "signal.received": ["got the signal %", "signal", "done", "Value"],
  "wait.timeout": ["timed out", "waiting", "failed"],
  "message.interrupted": ["was asked to stop", "cancelled"],
  "message.received": ["got a message", "inbox", undefined, "Message"],
  "message.dropped": ["had a message dropped", "cancelled", "waiting", "Message"],
  output: ["gave an output", "arrow", undefined, "Output"],
  custom: ["%", "dot"],
};

export function wordingOf({ type, path, executor, step, name }: RunEvent): Wording {
  const [template, icon, tone, data = "Data"] = LOOKS[type] ?? [type, "dot"];
  const subject = path ?? executor;
  const phrase = (subject === undefined ? template.replace(/^./, (first) => first.toUpperCase()) : template).replace(
    "%",
    () => step ?? name ?? "",
  );
  return { icon, tone, subject, phrase: template.startsWith("%") && subject ? `› ${phrase}` : phrase, data };
}

export function titleOf(event: RunEvent): string {
  const { subject, phrase } = wordingOf(event);
  return subject === undefined ? phrase : `${subject} ${phrase}`;
}

/** One line on what came of it. */
export function gistOf({ type, error, preview, reason, until, node }: RunEvent): string {
  if (type === "run.claimed") return node ?? "";
  return error?.message ?? reason ?? preview ?? (until === undefined ? "" : `Until ${moment(until)}`);
}
