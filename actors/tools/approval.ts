import { type Context, hasCode, isPlain, type JsonSchema, messageOf, quote, type Schema, TroupeError } from "#core";
import { checkDescribedArguments } from "./described-arguments.ts";
import type { CheckedCall } from "./run-tool.ts";
import type { Tool } from "./tool.ts";

export interface Verdict {
  approved: boolean;
  /** The arguments to call the tool with, in place of all that the model wrote. */
  args?: unknown;
  /** Why the call is refused, for the model. */
  reason?: string;
}

export type ApprovalAnswer = boolean | Verdict;

export interface ApprovalWatcher {
  /** Goes into the question. */
  toolCallId?: string;
  onVerdict?(verdict: Verdict): void;
}

const ANSWER = {
  type: ["boolean", "object"],
  properties: { approved: { type: "boolean" }, args: { type: "object" }, reason: { type: "string" } },
  required: ["approved"],
  additionalProperties: false,
};

/** Says in the answer's stored schema whose tool asks, and what it takes. Validators pass over a keyword that they do not know. */
const TOOL_KEYWORD = "x-tool";

/** What a process that lacks the tool's code can know of it, from the schema that its approval was stored with. */
export function describedTool(schema: JsonSchema | undefined) {
  const about = schema?.[TOOL_KEYWORD];
  if (!isPlain(about) || !isPlain(about.parameters)) return undefined;
  const { executor, parameters } = about;
  const accept = (args: unknown) => checkDescribedArguments(parameters, args, "The edited input");
  return { executor: String(executor), parameters, accept };
}

function isVerdict(value: unknown): value is Verdict {
  if (!isPlain(value)) return false;
  const { approved, args = {}, reason = "", ...others } = value;
  const fits = typeof approved === "boolean" && isPlain(args) && typeof reason === "string";
  return fits && Object.keys(others).length === 0;
}

/** Takes an answer whose edited arguments fit the tool. Without the tool, it checks only the answer's form. */
export function approvalSchema(
  tool: Pick<Tool, "accept" | "parameters"> | undefined,
  executor?: string,
): Schema<Verdict> {
  const validate = (answer: unknown) => {
    const value = typeof answer === "boolean" ? { approved: answer } : answer;
    if (!isVerdict(value)) return { issues: [{ message: "it must be true, false or { approved, args?, reason? }" }] };
    if (!tool || !value.approved || value.args === undefined) return { value };
    const refused = (error: unknown) => ({ issues: [{ message: messageOf(error), path: ["args"] }] });
    return tool.accept(value.args).then(() => ({ value }), refused);
  };
  const input = () => ({ ...ANSWER, [TOOL_KEYWORD]: tool && { executor, parameters: tool.parameters } });
  const standard = { version: 1, vendor: "troupe", validate, jsonSchema: { input } } as const;
  return { "~standard": standard };
}

/** Asks a person, and gives the call as they allowed it. Throws `TOOL_DENIED` if they did not. */
export async function approved(ctx: Context, call: CheckedCall, watcher: ApprovalWatcher): Promise<CheckedCall> {
  const { tool, args, question } = call;
  const { toolCallId } = watcher;
  const asked = { kind: "approval", text: question, tool: tool.name, args, ...(toolCallId && { toolCallId }) };
  const verdict = await ctx.ask(asked, { schema: approvalSchema(tool, ctx.id) }).catch((error: unknown) => {
    if (!hasCode(error, "INTERRUPTED")) throw error;
    throw new TroupeError(
      "INTERRUPTED",
      `This call of ${quote(tool.name)} was stopped unapproved, so it was not made.`,
    );
  });
  watcher.onVerdict?.(verdict);
  if (!verdict.approved) {
    const reason = verdict.reason ? ` Their reason: ${verdict.reason}` : "";
    throw new TroupeError(
      "TOOL_DENIED",
      `A person denied this call of ${quote(tool.name)}, so it was not made.${reason}`,
    );
  }
  return verdict.args === undefined ? call : { ...call, args: verdict.args, parsed: await tool.accept(verdict.args) };
}
