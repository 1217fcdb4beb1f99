import { setTimeout as delay } from "node:timers/promises";
import { conformToJsonSchema, type Context, hasCode, isPlain, nodeCount, quote } from "#core";
import { cancelIfAbandoned, stopWatching } from "./abandoned-tasks.ts";
import { mcpClients } from "./clients.ts";
import {
  type Answer,
  type Call,
  IDLE_MS,
  type McpServer,
  type Task,
  ToolFailure,
  type Unfinished,
} from "./connection.ts";
import { Interview } from "./questions.ts";
import type { McpResult } from "./results.ts";

/** A call to an MCP tool is one step if the server answers at once, and otherwise steps with durable waits between them. */

const DEFAULT_POLL_MS = 1000;
const MIN_POLL_MS = 100;
/** Often enough to keep the connection, and with it a program's tasks. */
const MAX_POLL_MS = IDLE_MS / 2;
/** Each poll is stored, so they grow rarer: the pause is this share of the time waited so far. */
const POLL_BACKOFF = 0.2;
const MAX_FAILED_POLLS = 8;
/** How often a call is made again with no task to show for it, and no new answer from a person. */
const MAX_REPEATS = 5;

/** A stopped turn waits this long for its server to cancel a task. The request goes on after that. */
const CANCEL_MS = 2000;

/** The one field of a step's result when the call has not ended. */
const UNFINISHED = "troupe.mcp.unfinished";

const unfinishedIn = (result: unknown) =>
  isPlain(result) ? (result[UNFINISHED] as Unfinished | undefined) : undefined;

function pauseFor(task: Task | undefined, waitedMs: number, failures = 0): number {
  const wanted = Math.max(
    task?.pollMs ?? DEFAULT_POLL_MS,
    MIN_POLL_MS,
    failures && DEFAULT_POLL_MS * 2 ** (failures - 1),
  );
  // The result must be fetched before the server forgets it.
  const backoff = Math.min(waitedMs * POLL_BACKOFF, (task?.ttlMs ?? Infinity) / 10);
  return Math.round(Math.min(Math.max(wanted, backoff), MAX_POLL_MS));
}

/** A form that cannot be checked here could never be answered, so it is left for its server to check. */
async function dropUnusableForms({ questions = {} }: Unfinished): Promise<void> {
  for (const question of Object.values(questions)) {
    await conformToJsonSchema(question.schema ?? {}, {}, "INVALID_ANSWER", "The form").catch((error: unknown) => {
      if (hasCode(error, "INVALID_ARGUMENT")) question.schema = {};
    });
  }
}

/** After a sleep the run may wake on another node, whose own process of the server would have to begin the task again. */
async function mustStayHere(ctx: Context, { task, questions }: Unfinished): Promise<boolean> {
  return task?.process !== undefined && !questions && (await ctx.service(nodeCount)()) > 1;
}

/** Inside a step: takes the call as far as it goes with no wait. Gives `shape` of its result, or what `finishCall` needs. */
export async function advanceCall(
  ctx: Context,
  server: McpServer,
  first: Call,
  signal: AbortSignal,
  shape: (result: McpResult) => unknown,
): Promise<unknown> {
  const { tool, args } = first;
  const onProgress = (progress: object) => ctx.live("mcp.progress", { server: server.name, tool, ...progress });
  let halted: Promise<true> | undefined;
  for (let call = first; ;) {
    const reply = await ctx
      .service(mcpClients)
      .call(server, call, { signal, onProgress })
      .catch((error: unknown) => {
        // The task goes on while its server cannot be reached.
        const { task, held, failures = 0 } = call;
        if (error instanceof ToolFailure) stopWatching(ctx, server, call);
        if (!task || error instanceof ToolFailure || signal.aborted || failures >= MAX_FAILED_POLLS) throw error;
        return { unfinished: { task, held, failures: failures + 1 } satisfies Unfinished };
      });
    stopWatching(ctx, server, call);
    if ("result" in reply) return shape(reply.result);
    const unfinished: Unfinished = reply.unfinished;
    if (unfinished.task) unfinished.begunBy = call.task ? call.begunBy : ctx.runId;
    cancelIfAbandoned(ctx, server, { tool, args, ...unfinished });
    await dropUnusableForms(unfinished);
    if (unfinished.failures || !(await mustStayHere(ctx, unfinished))) return { [UNFINISHED]: unfinished };
    halted ??= ctx.halted().then(() => true);
    if (await Promise.race([halted, delay(pauseFor(unfinished.task, 0), false, { signal })]))
      return { [UNFINISHED]: unfinished };
    call = { tool, args, ...unfinished };
  }
}

/** What a call that has not ended can do next. */
interface Continuation {
  /** Makes a step that calls `advanceCall`. */
  advance(call: Call): Promise<unknown>;
  /** Calls `cancelTask`. It runs inside a step. */
  cancel(call: Call): Promise<void>;
}

type About = { server: string; tool: string; args: unknown };

/** In the handler: waits and asks until the call has ended. `first` is its first step's result. */
export async function finishCall(ctx: Context, about: About, first: unknown, next: Continuation): Promise<unknown> {
  let latest = first;
  try {
    return await awaitEnd(ctx, about, first, async (call) => (latest = await next.advance(call)));
  } catch (error) {
    const { questions, lost, ...progress } = unfinishedIn(latest) ?? {};
    // The node that watched the task may be gone, but a keyed actor's handler gets to run after an interrupt.
    if (progress.task && hasCode(error, "INTERRUPTED")) {
      const cancel = () => next.cancel({ tool: about.tool, args: about.args, ...progress });
      await ctx.step("mcp:cancel-task", cancel, { cleanup: true, timeoutMs: CANCEL_MS }).catch(() => undefined);
    }
    throw error;
  }
}

async function awaitEnd(ctx: Context, about: About, first: unknown, step: Continuation["advance"]): Promise<unknown> {
  const interview = new Interview(ctx, about);
  let [result, waitedMs, repeats] = [first, 0, 0];
  let answers: Record<string, Answer> | undefined;
  for (let unfinished = unfinishedIn(result); unfinished; unfinished = unfinishedIn(result)) {
    const { questions, lost, ...progress } = unfinished;
    if (!progress.task && progress.held === undefined && ++repeats > MAX_REPEATS + interview.answered * 2)
      throw new ToolFailure(`The MCP server ${quote(about.server)} did not finish the call in ${repeats} tries.`);
    // Answers that did not reach the server are sent again.
    if (!progress.failures) answers = undefined;
    if (lost) interview.startOver();
    else if (questions) {
      const given: [string, Answer][] = [];
      for (const [key, question] of Object.entries(questions)) given.push([key, await interview.answer(question)]);
      answers = Object.fromEntries(given);
    } else {
      const ms = pauseFor(progress.task, waitedMs, progress.failures);
      await ctx.sleep(ms);
      waitedMs += ms;
    }
    if (lost || questions) waitedMs = 0;
    result = await step({ tool: about.tool, args: about.args, ...progress, answers });
  }
  return result;
}
