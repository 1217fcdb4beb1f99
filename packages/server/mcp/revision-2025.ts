import {
  type CallToolRequest,
  type CallToolResult,
  ProtocolError,
  ProtocolErrorCode,
  RELATED_TASK_META_KEY,
  type Server,
  type ServerContext,
} from "@modelcontextprotocol/server";
import type { RunResult } from "#troupe";
import { hasEnded } from "#troupe/internal";
import type { Call, Calls, FoundCall } from "./calls.ts";
import { Asker } from "./elicitation-2025.ts";
import { follow } from "./follow.ts";
import { showsForms } from "./questions.ts";
import { resultOf } from "./results.ts";
import {
  cancelIfAsked,
  cannotAsk,
  guarded,
  type IsCancel,
  listingServer,
  refusedInput,
  TASK_PARAMS,
} from "./server.ts";
import type { Session } from "./sessions.ts";
import { pollMsOf, taskOf } from "./tasks.ts";

/** Up to 2025-11-25 a call's request stays open until its result, unless the client asks for a task. */

const TASKS = { tasks: { cancel: {}, requests: { tools: { call: {} } } } };

/** On stdio there is no `session`, and the one server has heard the client's capabilities itself. */
export function server2025(calls: Calls, isCancel: IsCancel, session?: Session): Server {
  const server = listingServer(calls, TASKS, { execution: { taskSupport: "optional" } });
  const canAsk = () => session?.showsForms ?? showsForms(server.getClientCapabilities());

  const describeTask = (taskId: string, status: RunResult) => ({
    ...taskOf(taskId, status, canAsk()),
    ttl: null,
    pollInterval: pollMsOf(status),
  });

  async function finish(call: Call, ctx: ServerContext, isTask: boolean): Promise<CallToolResult> {
    const asker = canAsk() ? new Asker(server, ctx, call, isTask) : undefined;
    const status = await follow(call.run, ctx, {
      isNew: !isTask,
      onEvent: asker && ((event) => asker.hear(event)),
      async until(status) {
        await asker?.update(status);
        return !asker && !isTask && status.questions.length > 0;
      },
    });
    if (!isTask) await cancelIfAsked(call, ctx, isCancel);
    ctx.mcpReq.signal.throwIfAborted();
    await asker?.update(status);
    return hasEnded(status.status) ? resultOf(status) : cannotAsk(call);
  }

  async function call({ params }: CallToolRequest, ctx: ServerContext): Promise<CallToolResult> {
    const [tool, args] = [calls.toolNamed(params.name), params.arguments ?? {}];
    if (!("task" in params) || params.task === undefined) {
      const starting = calls.start(tool, args, await session?.newTaskId(ctx.mcpReq.id));
      return starting.then((started) => finish(started, ctx, false), refusedInput);
    }
    // The client expects a task, so a refusal cannot be a tool's result.
    const { taskId, run } = await calls.start(tool, args).catch((error: unknown) => {
      const [reason] = refusedInput(error).content;
      throw new ProtocolError(ProtocolErrorCode.InvalidParams, reason?.type === "text" ? reason.text : "");
    });
    // This revision has every task begin as working.
    return { content: [], task: { ...describeTask(taskId, await run.status()), status: "working" } };
  }
  server.setRequestHandler("tools/call", guarded(calls, call));

  function onTask(method: string, handle: (call: FoundCall, ctx: ServerContext) => object | Promise<object>) {
    const answer = async ({ taskId }: { taskId: string }, ctx: ServerContext) => ({
      ...(await handle(await calls.require(taskId), ctx)),
    });
    server.setRequestHandler(method, TASK_PARAMS, guarded(calls, answer));
  }

  onTask("tasks/get", ({ taskId, status }) => describeTask(taskId, status));
  onTask("tasks/result", async (found, ctx) => ({
    ...(await finish(found, ctx, true)),
    _meta: { [RELATED_TASK_META_KEY]: { taskId: found.taskId } },
  }));
  onTask("tasks/cancel", async ({ taskId, run, status }) => {
    if (hasEnded(status.status)) throw new ProtocolError(ProtocolErrorCode.InvalidParams, "The task has ended.");
    await run.cancel();
    return describeTask(taskId, await run.status());
  });
  return server;
}
