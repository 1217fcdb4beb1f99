import { type Context, copyOf, keepArguments, messageOf, quote, type StepInfo, TroupeError } from "#core";
import { modelConfig, redacted, secretsOf } from "#models";
import { type ApprovalWatcher, approved } from "./approval.ts";
import { toText } from "./text.ts";
import type { FurtherStep, Tool, ToolContext } from "./tool.ts";

/** A call whose arguments fit. */
export interface CheckedCall {
  tool: Tool;
  /** As the caller gave them. */
  args: unknown;
  /** As the tool's schema parsed them. */
  parsed: unknown;
  /** What a person must agree to first, if anything. */
  question: string | undefined;
}

/** An approval rule may make a stored call, so check a turn's calls one at a time. */
export async function checkCall(ctx: Context, tool: Tool, args: unknown): Promise<CheckedCall> {
  const parsed = await tool.accept(args);
  const { approve } = tool.spec;
  const wanted = typeof approve === "function" ? await approve(parsed, ctx) : approve;
  const question = typeof wanted === "string" ? wanted : `May ${quote(ctx.id)} call the tool ${quote(tool.name)}?`;
  return { tool, args, parsed, question: wanted ? question : undefined };
}

function toolContext(ctx: Context, step: Partial<StepInfo>): ToolContext {
  const fromStep = (name: string | symbol) => ["key", "signal", "attempt"].includes(name as string) && name in step;
  return new Proxy(ctx, {
    get: (_, name): unknown => Reflect.get(fromStep(name) ? step : ctx, name),
    set: (_, name, value) => Reflect.set(ctx, name, value),
  }) as ToolContext;
}

/** A tool has had its effect by now, so a result that cannot be stored as it is, is stored as the model will read it. */
function storable(result: unknown): unknown {
  try {
    return typeof result === "string" ? result.toWellFormed() : copyOf(result, "result");
  } catch {
    return toText(result);
  }
}

/** A tool that reads the environment or a file may come upon the node's own keys, which no store may hold. */
async function withoutKeys(ctx: Context, args: unknown, work: () => unknown): Promise<unknown> {
  const secrets = secretsOf(ctx.service(modelConfig));
  if (args !== undefined) keepArguments(redacted(args, secrets));
  try {
    return redacted(storable(await work()), secrets);
  } catch (error) {
    const message = redacted(messageOf(error), secrets);
    throw message === messageOf(error) ? error : new TroupeError("TOOL_FAILED", message);
  }
}

function perform(ctx: Context, { tool, args, parsed }: CheckedCall): unknown {
  const { run, retry, timeoutMs, ownSteps } = tool.spec;
  if (typeof run !== "function") return ctx.call(run, parsed, { timeoutMs });
  if (ownSteps) return run(parsed, toolContext(ctx, { key: ctx.uuid() }));
  const inStep = (step: StepInfo) => {
    step.annotate({ "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool.name });
    return withoutKeys(ctx, args, () => run(parsed, toolContext(ctx, step)));
  };
  const first = ctx.step(tool.name, inStep, { retry, timeoutMs, input: args });
  const { finish } = tool;
  const further: FurtherStep = (work) =>
    ctx.step(`${tool.name}:continue`, (step) => withoutKeys(ctx, undefined, () => work(step)), { retry, timeoutMs });
  return finish ? first.then((result) => finish(ctx, result, parsed, further)) : first;
}

/** Makes its first stored call before it yields, so that calls begun in one order are replayed in that order. */
export async function runCall(ctx: Context, call: CheckedCall, watcher: ApprovalWatcher = {}): Promise<unknown> {
  return perform(ctx, call.question === undefined ? call : await approved(ctx, call, watcher));
}

/** Calls a tool with no model: checks the arguments, asks if it must, and stores the result. */
export async function callTool(ctx: Context, tool: Tool, args: unknown): Promise<unknown> {
  return runCall(ctx, await checkCall(ctx, tool, args));
}
