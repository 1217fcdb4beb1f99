import { runAgent } from "#actors/agents";
import type { SkippedServer } from "#actors/tools";
import { type Context, type JsonSchema, quote, TroupeError } from "#core";
import { addUsage, type ModelUsage, NO_USAGE } from "#models";
import { delegationTools, outsideTools } from "./agent-tools.ts";
import { type TaskFiles, ArtifactTransfer } from "./artifacts.ts";
import { chargeTask, checkDailyBudgets, withDailyBudgets } from "./daily-budget.ts";
import type { Input } from "./input.ts";
import { targetFor } from "./model-access.ts";
import type { AgentPlan, TeamPlan } from "./plan.ts";
import { hasEnvelope, UNTRUSTED_NOTE } from "./prompts.ts";
import { type Fault, faultOf, tokensOf } from "./record.ts";

/** One conversation of one agent. */
export interface Task {
  prompt: string;
  /** What a nested team takes as its input. Default: the prompt. */
  fields?: Input;
  files?: TaskFiles;
  /** The JSON that the prompt asks for. No provider is held to it. Runs have stored it under this name. */
  mock?: { schema: JsonSchema };
  /** How many agents have handed it on. */
  depth?: number;
}

/** A failure is returned too, since its tokens count. Those of tasks that it handed on do not. */
export type Outcome = { usage: ModelUsage; skippedServers?: SkippedServer[] } & (
  { output: string; artifacts?: Record<string, string> } | { fault: Fault }
);

export interface Handover {
  role: string;
  by: string;
  task: Task;
}

const MAX_TURNS = 50;
const MAX_DEPTH = 8;
/** Providers refuse an empty message. */
const NO_PROMPT = "Begin.";

async function instructionsFor(ctx: Context, { secrets }: TeamPlan, agent: AgentPlan, prompt: string): Promise<string> {
  const parts = await Promise.all(agent.instructions.map((part) => secrets.expect(ctx, part)));
  const texts = [...parts, hasEnvelope(prompt) ? UNTRUSTED_NOTE : ""].filter((text): text is string => Boolean(text));
  return texts.map((text, index) => (index < texts.length - 1 ? text.trimEnd() : text)).join("\n\n");
}

/** Runs the agent loop on a task, with the agent's tools, files and budgets. */
export async function perform(
  ctx: Context,
  { plan, agent, handOver }: { plan: TeamPlan; agent: AgentPlan; handOver: (handover: Handover) => Promise<Outcome> },
  { prompt, files, mock: asked, depth = 0 }: Task,
): Promise<Outcome> {
  const budgets = [agent.daily ?? [], plan.daily ?? []].flat();
  let usage = NO_USAGE;
  let chargesEachCall = true;
  const skippedServers: SkippedServer[] = [];

  async function delegate(role: string, request: string): Promise<string> {
    if (depth >= MAX_DEPTH) throw new Error(`This task has been handed on ${depth} times. Do it yourself.`);
    const outcome = await handOver({ role, by: agent.id, task: { prompt: request, depth: depth + 1 } });
    if ("fault" in outcome) throw new TroupeError(outcome.fault.code, outcome.fault.message);
    return outcome.output;
  }

  async function runConversation() {
    chargesEachCall = await checkDailyBudgets(ctx, budgets);
    const input = (agent.httpTools.length > 0 && (await ctx.shared.get<Input>("input"))) || {};
    const transfer = files && new ArtifactTransfer(ctx, plan, files);
    const message = [prompt, ...((await transfer?.lay()) ?? [])].filter((part) => part.trim()).join("\n") || NO_PROMPT;
    const { text } = await runAgent(
      chargesEachCall ? withDailyBudgets(ctx, budgets, "model", agent.timeoutMs) : ctx,
      {
        ...targetFor(ctx, { plan, agent }, agent.model),
        instructions: await instructionsFor(ctx, plan, agent, message),
        tools: [
          ...outsideTools(ctx, plan, agent, input, (server) => skippedServers.push(server)),
          ...delegationTools(agent, delegate),
          ...(transfer?.tools() ?? []),
        ],
        temperature: agent.temperature,
        maxTokens: agent.maxTokens,
        // `onReply` refuses a reply that was cut off, once its tokens have been counted.
        allowTruncated: true,
        maxTurns: MAX_TURNS,
        purpose: asked && { kind: "json", schema: asked.schema },
        onReply(reply) {
          usage = addUsage(usage, reply.usage);
          if (reply.finishReason !== "length") return;
          const problem = `The reply of ${quote(agent.id)} was cut off at ${agent.maxTokens} tokens.`;
          throw new TroupeError("MODEL_TRUNCATED", `${problem} Raise its limits.maxTokensPerCall, or ask for less.`);
        },
      },
      message,
    );
    return { output: text, ...(transfer && { artifacts: await transfer.collect() }) };
  }

  const ending = await runConversation().catch((error: unknown) => ({ fault: faultOf(error) }));
  if (!chargesEachCall) await chargeTask(ctx, budgets, tokensOf(usage).totalTokens);
  return { ...ending, usage, ...(skippedServers.length > 0 && { skippedServers }) };
}
