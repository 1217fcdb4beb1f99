import { type ApprovalVerdict, checkCall, type CheckedCall, runCall, type Tool, toText } from "#actors/tools";
import { type Context, describeError, hasCode, keepArguments, messageOf, quote, TroupeError } from "#core";
import { parseJson } from "#io";
import type { ChatMessage, MessageOf, ToolCall } from "#models";
import { partsIn } from "./input.ts";

/** How a tool call went. */
export interface ToolOutcome {
  id: string;
  name: string;
  /** As the model gave them; text if they are no JSON. */
  args: unknown;
  result?: unknown;
  error?: Error;
  /** Set if a person refused the call, or gave it these arguments. */
  denied?: true;
  editedArgs?: unknown;
}

export interface ToolHooks {
  /**
   * Runs in the handler for each call whose arguments fit, one at a time, before any tool of that turn. It may ask.
   * What it throws is the call's error, and `{ result }` answers in the tool's place.
   */
  beforeTool?(call: ToolOutcome): void | { result: unknown } | Promise<void | { result: unknown }>;
  /** Whether this error ends the loop. Default: it goes back to the model. */
  isFatal?(error: Error, call: ToolOutcome): boolean;
  /** Runs a turn's calls in order. Default: all at once. */
  oneToolAtATime?: boolean;
}

interface Plan {
  outcome: ToolOutcome;
  work(): unknown;
}

/** Faults that no model can mend. */
const FATAL = new Set(["FORK_FORBIDDEN", "INSIDE_STEP", "MCP_UNAVAILABLE", "REPLAY_DIVERGED"]);

function parseArguments({ name, arguments: text }: ToolCall): unknown {
  try {
    return text.trim() === "" ? {} : parseJson(text);
  } catch (error) {
    throw new TroupeError("INVALID_INPUT", `The input of ${quote(name)} is not valid JSON: ${messageOf(error)}`);
  }
}

/** The names stand without brackets, or the sanitizer would give them placeholders of their own. */
function withheldFrom(tool: string, names: string[]): TroupeError {
  const problem = `The call of ${quote(tool)} was not made: it holds the placeholder of a secret that may not go there (${names.join(", ")}).`;
  const rule = "A secret goes back only to the file, tool or origin that it was read from, and some never do.";
  return new TroupeError("TOOL_DENIED", `${problem} ${rule} Leave it out, or change only the text around it.`);
}

async function check(ctx: Context, tools: readonly Tool[], call: ToolCall, outcome: ToolOutcome): Promise<CheckedCall> {
  const tool = tools.find(({ name }) => name === call.name);
  if (!tool) {
    const offered = tools.map(({ name }) => name).join(", ") || "none";
    throw new TroupeError("UNKNOWN_TOOL", `There is no tool ${quote(call.name)}. The tools are: ${offered}.`);
  }
  outcome.args = parseArguments(call);
  if (call.withheld) throw withheldFrom(call.name, call.withheld);
  return checkCall(ctx, tool, outcome.args);
}

async function plan(
  ctx: Context,
  tools: readonly Tool[],
  hooks: ToolHooks,
  call: ToolCall,
  namesCall: boolean,
): Promise<Plan> {
  const outcome: ToolOutcome = { id: call.id, name: call.name, args: call.arguments };
  let checked: CheckedCall;
  try {
    checked = await check(ctx, tools, call, outcome);
  } catch (error) {
    // A schema that cannot be used is the author's fault.
    if (hasCode(error, "INVALID_ARGUMENT")) throw error;
    // A refusal is a step too: the history shows it, and a fork with other tools still matches its past.
    const name = /^[\w.-]{1,64}$/.test(call.name) ? call.name : "tool";
    const refuse = () => {
      keepArguments(outcome.args);
      throw error;
    };
    return { outcome, work: () => ctx.step(name, refuse, { input: outcome.args }) };
  }
  try {
    const answered = await hooks.beforeTool?.(outcome);
    const onVerdict = ({ approved, args }: ApprovalVerdict) => {
      if (!approved) outcome.denied = true;
      else if (args !== undefined) outcome.editedArgs = args;
    };
    const watcher = { onVerdict, ...(namesCall && { toolCallId: call.id }) };
    return { outcome, work: () => (answered ? answered.result : runCall(ctx, checked, watcher)) };
  } catch (error) {
    return { outcome, work: () => Promise.reject(error as Error) };
  }
}

function failIfFatal(outcome: ToolOutcome, hooks: ToolHooks): void {
  const { error, name } = outcome;
  if (!error) return;
  const { code } = describeError(error);
  if (code === "INSIDE_STEP") {
    throw new TroupeError(code, `The tool ${quote(name)} needs ownSteps: true. ${error.message}`, { cause: error });
  }
  if (FATAL.has(code) || hooks.isFatal?.(error, outcome)) throw error;
}

async function carryOut(step: Plan): Promise<ToolOutcome> {
  try {
    const result = await step.work();
    return { ...step.outcome, result };
  } catch (error) {
    return { ...step.outcome, error: error instanceof Error ? error : new Error(messageOf(error)) };
  }
}

/**
 * Runs the tool calls of one turn. All are checked before any begins, since checks take their own time, and calls of
 * one name are told apart on replay by the order in which they began.
 */
export async function runToolTurn(
  ctx: Context,
  tools: readonly Tool[],
  hooks: ToolHooks,
  calls: readonly ToolCall[],
  messages: readonly ChatMessage[],
  /** For a conversation, whose readers see each call end, and answer approvals by the call's id. */
  onOutcome?: (outcome: ToolOutcome) => void,
): Promise<ToolOutcome[]> {
  const toolsFor = ({ id, name }: ToolCall) =>
    tools.map((tool) => (tool.name === name && tool.forCall?.({ id, messages })) || tool);
  const outcomes: ToolOutcome[] = [];
  for (const batch of hooks.oneToolAtATime ? calls.map((call) => [call]) : [calls]) {
    const plans: Plan[] = [];
    for (const call of batch) plans.push(await plan(ctx, toolsFor(call), hooks, call, onOutcome !== undefined));
    const told = (outcome: ToolOutcome) => (onOutcome?.(outcome), outcome);
    for (const outcome of await Promise.all(plans.map((each) => carryOut(each).then(told)))) {
      failIfFatal(outcome, hooks);
      outcomes.push(outcome);
    }
  }
  return outcomes;
}

/** Tells the model that the call which was made is not the one that it wrote. */
export function withEditNoted(message: MessageOf<"tool">, editedArgs: unknown): MessageOf<"tool"> {
  if (editedArgs === undefined) return message;
  const text = `A person changed this call's arguments to ${toText(editedArgs)}. With those it gave:`;
  const { content } = message;
  return {
    ...message,
    content: typeof content === "string" ? `${text}\n${content}` : [{ type: "text", text }, ...content],
  };
}

export const toolMessage = (outcome: ToolOutcome): ChatMessage =>
  withEditNoted(resultMessage(outcome), outcome.editedArgs);

export function resultMessage({ id, name, result, error }: ToolOutcome): MessageOf<"tool"> {
  const message = { role: "tool", toolCallId: id, name } as const;
  if (error) return { ...message, content: `Error: ${error.message}`, isError: true };
  return { ...message, content: result === undefined ? "Done." : (partsIn(result) ?? toText(result)) };
}
