import type { RunResult } from "#troupe";

const MIN_POLL_MS = 250;
const MAX_POLL_MS = 10_000;
/** Polls grow rarer: the pause is this share of the time since the run last changed. */
const POLL_BACKOFF = 0.1;

export type TaskStatus = "working" | "input_required" | "completed" | "failed" | "cancelled";

function messageOf({ status, error, questions }: RunResult): string | undefined {
  if (error) return `${error.code}: ${error.message}`;
  if (status === "paused") return "The run is paused.";
  return questions.length > 0 ? "The run waits for an answer." : undefined;
}

/** What the revisions' tasks have in common. A client that shows no forms waits until someone else has answered. */
export function taskOf(taskId: string, result: RunResult, showsForms: boolean) {
  const { status, questions, createdAt, updatedAt } = result;
  const open = showsForms && questions.length > 0 ? "input_required" : "working";
  const state: TaskStatus =
    status === "done" ? "completed" : status === "failed" || status === "cancelled" ? status : open;
  return {
    taskId,
    status: state,
    statusMessage: messageOf(result),
    createdAt: new Date(createdAt).toISOString(),
    lastUpdatedAt: new Date(updatedAt).toISOString(),
  };
}

export const pollMsOf = ({ updatedAt }: RunResult): number =>
  Math.round(Math.min(Math.max((Date.now() - updatedAt) * POLL_BACKOFF, MIN_POLL_MS), MAX_POLL_MS));
