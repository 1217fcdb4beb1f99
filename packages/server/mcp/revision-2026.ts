import {
  type CallToolRequest,
  type CallToolResult,
  CLIENT_CAPABILITIES_META_KEY,
  type ClientCapabilities,
  inputRequired,
  type InputRequiredResult,
  MissingRequiredClientCapabilityError,
  ProtocolError,
  ProtocolErrorCode,
  type Server,
  type ServerContext,
} from "@modelcontextprotocol/server";
import { declaresTasksExtension, TASKS_EXTENSION_ID } from "@modelcontextprotocol/server/ext/tasks";
import type { RunResult } from "#troupe";
import { hasEnded } from "#troupe/internal";
import type { Call, Calls, FoundCall } from "./calls.ts";
import { follow } from "./follow.ts";
import { inputRequestsOf, type Problems, showsForms, takeAnswers } from "./questions.ts";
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
import { pollMsOf, taskOf } from "./tasks.ts";

/** Since 2026-07-28 a server sends no requests. It replies with its questions or its task, and is called again. */

/** A run that takes longer becomes a task. */
const TASK_AFTER_MS = 1000;
const TASKS = { extensions: { [TASKS_EXTENSION_ID]: {} } };

const canAsk = ({ mcpReq }: ServerContext) =>
  showsForms((mcpReq.envelope as Record<string, ClientCapabilities> | undefined)?.[CLIENT_CAPABILITIES_META_KEY]);

function describeTask(taskId: string, status: RunResult, ctx: ServerContext) {
  const task = taskOf(taskId, status, canAsk(ctx));
  // In this revision only the protocol fails a task. A tool's error is a result.
  const state = task.status === "failed" ? "completed" : task.status;
  return { ...task, status: state, ttlMs: null, pollIntervalMs: pollMsOf(status) };
}

async function finish(call: Call, ctx: ServerContext, isCancel: IsCancel, problems?: Problems) {
  const takesTasks = declaresTasksExtension(ctx);
  const patience = new AbortController();
  const timer = takesTasks ? setTimeout(() => patience.abort(), TASK_AFTER_MS) : undefined;
  const status = await follow(call.run, ctx, {
    until: ({ questions }) => questions.length > 0,
    isNew: !problems,
    signal: patience.signal,
  }).finally(() => clearTimeout(timer));
  await cancelIfAsked(call, ctx, isCancel);

  if (hasEnded(status.status)) return resultOf(status);
  ctx.mcpReq.signal.throwIfAborted();
  if (takesTasks) return { resultType: "task", content: [], ...describeTask(call.taskId, status, ctx) };
  if (!canAsk(ctx)) return cannotAsk(call);
  return inputRequired({ inputRequests: inputRequestsOf(status, problems), requestState: call.taskId });
}

export function server2026(calls: Calls, isCancel: IsCancel): Server {
  const server = listingServer(calls, TASKS);

  async function call({ params }: CallToolRequest, ctx: ServerContext): Promise<CallToolResult | InputRequiredResult> {
    const tool = calls.toolNamed(params.name);
    const taskId = ctx.mcpReq.requestState();
    if (typeof taskId === "string") {
      const found = await calls.require(taskId, [tool]);
      return finish(found, ctx, isCancel, await takeAnswers(found, ctx.mcpReq.inputResponses));
    }
    return calls.start(tool, params.arguments ?? {}).then((started) => finish(started, ctx, isCancel), refusedInput);
  }
  server.setRequestHandler("tools/call", guarded(calls, call));

  function onTask(method: string, handle: (call: FoundCall, ctx: ServerContext) => object | Promise<object | void>) {
    async function answer({ taskId }: { taskId: string }, ctx: ServerContext) {
      if (!declaresTasksExtension(ctx)) throw new MissingRequiredClientCapabilityError({ requiredCapabilities: TASKS });
      return { resultType: "complete", ...(await handle(await calls.require(taskId), ctx)) };
    }
    server.setRequestHandler(method, TASK_PARAMS, guarded(calls, answer));
  }

  onTask("tasks/get", ({ taskId, status }, ctx) => {
    const task = describeTask(taskId, status, ctx);
    if (task.status === "completed") return { ...task, result: { resultType: "complete", ...resultOf(status) } };
    return task.status === "input_required" ? { ...task, inputRequests: inputRequestsOf(status) } : task;
  });
  onTask("tasks/update", async (found, { mcpReq: { inputResponses, droppedInputResponseKeys } }) => {
    const invalid = (problem: string) => new ProtocolError(ProtocolErrorCode.InvalidParams, problem);
    if (!inputResponses || droppedInputResponseKeys) throw invalid("inputResponses must hold results, by their keys.");
    const problems = await takeAnswers(found, inputResponses);
    if (problems.size > 0) throw invalid(`INVALID_ANSWER: ${[...problems.values()].join("\n")}`);
  });
  onTask("tasks/cancel", ({ run }) => run.cancel());
  return server;
}
