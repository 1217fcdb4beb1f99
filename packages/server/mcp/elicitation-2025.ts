import {
  isJSONRPCErrorResponse,
  isJSONRPCResultResponse,
  RELATED_TASK_META_KEY,
  type Server,
  type ServerContext,
} from "@modelcontextprotocol/server";
import type { RunEvent, RunResult } from "#troupe";
import { isPlain } from "#troupe/internal";
import type { Call, Calls } from "./calls.ts";
import { inputRequestsOf, type Problems, takeAnswers } from "./questions.ts";

/**
 * Before 2026-07-28 a server asks by a request of its own, whose response may reach another node. So the request's id
 * names the task and the question, and whichever node gets the response stores it with the run.
 */

const REQUEST_ID = /^troupe:([^:]+):([^:]+):\d+$/;
/** The signal by which the node that refuses an answer tells the node that asked. */
const REFUSED = "troupe.mcp.refused";
/** A program that fills in forms would give the same wrong answer for ever. */
const MAX_REFUSALS = 5;

/** Asks the questions of one call, on one request's stream. */
export class Asker {
  /** The id of the request that is out, by its question's id. */
  readonly #open = new Map<string, string>();
  #refusals = 0;
  /** The `seq` at which it began. Earlier refusals were another request's. */
  #since: number | undefined;

  constructor(
    private readonly server: Server,
    private readonly ctx: ServerContext,
    private readonly call: Call,
    private readonly isTask: boolean,
  ) {}

  /** Sends the questions that are new, and takes back those that have closed. */
  async update(status: RunResult, problems?: Problems): Promise<void> {
    this.#since ??= status.seq;
    const requests = inputRequestsOf(status, problems);
    for (const [questionId, requestId] of this.#open) {
      if (Object.hasOwn(requests, questionId)) continue;
      this.#open.delete(questionId);
      await this.ctx.mcpReq.notify({ method: "notifications/cancelled", params: { requestId } });
    }
    const { taskId } = this.call;
    const related = this.isTask && { _meta: { [RELATED_TASK_META_KEY]: { taskId } } };
    for (const [questionId, { method, params }] of Object.entries(requests)) {
      if (this.#open.has(questionId)) continue;
      const id = `troupe:${taskId}:${questionId}:${status.seq}`;
      this.#open.set(questionId, id);
      const request = { jsonrpc: "2.0" as const, id, method, params: { ...params, ...related } };
      await this.server.transport?.send(request, { relatedRequestId: this.ctx.mcpReq.id });
    }
  }

  /** Asks again if the event says that an answer was refused. */
  async hear(event: RunEvent): Promise<void> {
    if (event.type !== "signal.received" || event.name !== REFUSED || event.seq <= (this.#since ?? 0)) return;
    const { questionId, problem } = isPlain(event.data) ? event.data : {};
    if (typeof questionId !== "string" || !this.#open.delete(questionId)) return;
    if (++this.#refusals >= MAX_REFUSALS) return this.call.run.cancel();
    await this.update(await this.call.run.status(), new Map([[questionId, String(problem)]]));
  }
}

/** Stores the answer, if the message is a response to an `Asker`. Says whether it was. */
export async function takeResponse(calls: Calls, message: unknown): Promise<boolean> {
  if (!isJSONRPCResultResponse(message) && !isJSONRPCErrorResponse(message)) return false;
  const [, taskId, questionId] = REQUEST_ID.exec(String(message.id)) ?? [];
  if (taskId === undefined || questionId === undefined) return false;
  const call = await calls.find(taskId);
  if (!call) return true;
  const response = isJSONRPCResultResponse(message) ? message.result : { action: "cancel" };
  const problem = (await takeAnswers(call, { [questionId]: response })).get(questionId);
  if (problem !== undefined) await call.run.signal(REFUSED, { questionId, problem: problem.toWellFormed() });
  return true;
}
