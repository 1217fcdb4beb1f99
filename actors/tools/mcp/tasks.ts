import { ProtocolErrorCode } from "@modelcontextprotocol/client";
import { isPlain } from "#core";
import { SessionLost, type Task, ToolFailure } from "./connection.ts";
import { type Link, refusalIn } from "./link.ts";

/** What the revisions' tasks have in common. */

type Fields = Record<string, unknown>;

const NO_SUCH_TASK: number = ProtocolErrorCode.InvalidParams;

const duration = (value: unknown) => (typeof value === "number" && value > 0 ? value : undefined);

/** The task that a server describes. The revisions spell its times differently. */
export function taskIn(link: Link, described: Fields): Task {
  const { taskId, createdAt, pollInterval, pollIntervalMs = pollInterval, ttl, ttlMs = ttl } = described;
  if (typeof taskId !== "string") throw new Error("its task has no id");
  return {
    id: taskId,
    createdAt: typeof createdAt === "string" ? createdAt : undefined,
    pollMs: duration(pollIntervalMs),
    ttlMs: duration(ttlMs),
    process: link.endpoint.command === undefined ? undefined : link.id,
    session: link.session,
  };
}

/**
 * The task as its server describes it now, or nothing if it ended with the process that began it. One that a living server
 * has forgotten may well have been done, so that is an error, and no reason to do it again.
 */
export async function lookUp(link: Link, task: Task, signal: AbortSignal): Promise<Fields | undefined> {
  const isNewProcess = task.process !== undefined && task.process !== link.id;
  try {
    const found = await link.request("tasks/get", { taskId: task.id }, { signal });
    // A new process may count its ids from the start again.
    return isNewProcess && found.createdAt !== task.createdAt ? undefined : found;
  } catch (error) {
    const refusal = refusalIn(error);
    if (refusal && isNewProcess) return undefined;
    if (refusal?.code !== NO_SUCH_TASK && !(error instanceof SessionLost)) throw error;
    throw new ToolFailure("it no longer knows the task of this call, which may or may not have been done");
  }
}

export function taskFailure({ status, error, statusMessage }: Fields): ToolFailure {
  const reason = isPlain(error) ? error.message : statusMessage;
  const ending = status === "cancelled" ? "was cancelled" : "failed";
  return new ToolFailure(`its task ${ending}${typeof reason === "string" ? `: ${reason}` : ""}`);
}
