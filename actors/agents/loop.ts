import { gatherTools, type Tool } from "#actors/tools";
import { type Context, quote, TroupeError } from "#core";
import {
  addUsage,
  type CallHints,
  callModelWith,
  type ChatMessage,
  type ModelReply,
  type ModelRequest,
  NO_USAGE,
  replyMessage,
  textOf,
  toMessages,
} from "#models";
import { Acceptance } from "./acceptance.ts";
import { passReview } from "./review.ts";
import type { AgentResult, AgentSpec, ModelOptions } from "./spec.ts";
import { runToolTurn, toolMessage, type ToolOutcome } from "./tool-turn.ts";

const DEFAULT_MAX_TURNS = 20;

/** The options that the loop keeps to itself. Any other goes to the model layer. */
const LOOP_OPTIONS: Record<Exclude<keyof AgentSpec, keyof ModelOptions>, true> = {
  instructions: true,
  tools: true,
  output: true,
  validate: true,
  review: true,
  maxTurns: true,
  answerOnLastTurn: true,
  stopOn: true,
  name: true,
  step: true,
  onReply: true,
  beforeTool: true,
  isFatal: true,
  oneToolAtATime: true,
};

function modelOptionsOf(spec: AgentSpec): ModelOptions {
  const own = Object.entries(spec).filter(([name, value]) => value !== undefined && !(name in LOOP_OPTIONS));
  if (!spec.review) return Object.fromEntries(own);
  // Tokens would show what the review may yet withhold.
  return { ...Object.fromEntries(own), quiet: true, timeoutMs: spec.review.maxInferenceMs ?? spec.timeoutMs };
}

/** Puts a conversation's past before the loop's messages, and keeps what the loop adds. */
export interface History {
  readonly past: readonly ChatMessage[];
  /** Makes the model's call. The first `instructions` of the request's messages stay ahead of the past. */
  ask(request: ModelRequest, instructions: number, hints: CallHints): Promise<ModelReply>;
  /** `shown` is what a reader may see, if that is not all of it. */
  addReply(reply: ModelReply, shown?: string): void;
  addOutcome(outcome: ToolOutcome): void;
}

class Loop {
  readonly #acceptance: Acceptance;
  readonly #maxTurns: number;
  /** What the model is sent, which `added` is without the rejected replies. */
  readonly #exchange: ChatMessage[] = [];
  readonly #added: ChatMessage[] = [];
  readonly #toolCalls: ToolOutcome[] = [];
  readonly #rejections: string[] = [];
  #usage = NO_USAGE;
  #turns = 0;

  constructor(
    private readonly ctx: Context,
    private readonly spec: AgentSpec,
    private readonly tools: readonly Tool[],
    private readonly given: readonly ChatMessage[],
    private readonly history: History | undefined,
  ) {
    this.#acceptance = new Acceptance(spec);
    this.#maxTurns = spec.maxTurns ?? DEFAULT_MAX_TURNS;
  }

  get #isLastTurn(): boolean {
    return this.#turns >= this.#maxTurns;
  }

  #request(): ModelRequest {
    const { spec, tools } = this;
    const { toolChoice, ...options } = modelOptionsOf(spec);
    const { schema, instructions } = this.#acceptance;
    const system = [spec.instructions, instructions].filter(Boolean).join("\n\n");
    const messages = [
      ...(system ? [{ role: "system", content: system } as const] : []),
      ...this.given,
      ...this.#exchange,
    ];
    // A model that must always call a tool could never answer.
    const binding = this.#turns === 1 || spec.stopOn || toolChoice === "none" ? toolChoice : undefined;
    const choice = spec.answerOnLastTurn && this.#isLastTurn ? "none" : binding;
    return {
      // Tokens would show a reply that a check may yet reject.
      ...(this.#acceptance.checksContent && { quiet: true }),
      ...(spec.review && { purpose: { kind: "review" } }),
      ...options,
      messages,
      ...(schema && { output: schema }),
      ...(tools.length > 0 && {
        tools: tools.map(({ name, description, parameters }) => ({ name, description, parameters })),
        ...(choice && { toolChoice: choice }),
      }),
    };
  }

  #add(...messages: ChatMessage[]): void {
    this.#exchange.push(...messages);
    this.#added.push(...messages);
  }

  #result(reply: ModelReply, ending: Pick<AgentResult, "text" | "value" | "stoppedBy">): AgentResult {
    return {
      ...ending,
      added: this.#added,
      messages: [...this.given, ...this.#added],
      toolCalls: this.#toolCalls,
      turns: this.#turns,
      rejections: this.#rejections,
      usage: this.#usage,
      reply,
    };
  }

  #speaker({ model }: ModelReply): string {
    return `${quote(this.spec.name ?? this.ctx.id)} (${model})`;
  }

  async #useTools(reply: ModelReply): Promise<AgentResult | undefined> {
    const { stopOn = [] } = this.spec;
    const named = (name: string) => typeof stopOn === "function" || stopOn.includes(name);
    // No model would see what the last turn's tools give, so they run only if they can end the loop.
    if (!this.#isLastTurn || reply.toolCalls.some(({ name }) => named(name))) {
      const { ctx, tools, spec, history } = this;
      // No check has seen the text that comes with a tool call.
      history?.addReply(reply, spec.review || this.#acceptance.checksContent ? "" : undefined);
      const messages = [...(history?.past ?? []), ...this.given, ...this.#exchange];
      const onOutcome = history?.addOutcome.bind(history);
      const outcomes = await runToolTurn(ctx, tools, spec, reply.toolCalls, messages, onOutcome);
      this.#toolCalls.push(...outcomes);
      this.#add(replyMessage(reply, this.spec.name), ...outcomes.map(toolMessage));
      const stoppedBy = outcomes.find(
        typeof stopOn === "function" ? stopOn : ({ name, error }) => named(name) && !error,
      );
      if (stoppedBy) return this.#result(reply, { text: reply.text, value: stoppedBy.result, stoppedBy });
    }
    if (!this.#isLastTurn) return undefined;
    const problem = `${this.#speaker(reply)} still called tools after ${this.#turns} turns, which is its maxTurns.`;
    throw new TroupeError("MAX_TURNS", problem);
  }

  async #answer(reply: ModelReply): Promise<AgentResult | undefined> {
    const { ctx, spec } = this;
    const request = this.given.findLast(({ role }) => role === "user");
    const found = await this.#acceptance.check(ctx, reply, request ? textOf(request) : "");
    this.#usage = addUsage(this.#usage, found.usage);
    if (!("reason" in found)) {
      if (spec.review && found.verdict) await passReview(ctx, spec.review, found.verdict);
      this.#add(replyMessage(reply, spec.name));
      this.history?.addReply(reply, spec.review && found.text);
      return this.#result(reply, { text: found.text, value: found.value });
    }

    const { reason } = found;
    const attempt = this.#rejections.push(reason);
    ctx.emit("reply.rejected", { attempt, reason });
    if (attempt >= this.#acceptance.attempts || this.#isLastTurn) {
      const tries = attempt === 1 ? "1 attempt" : `${attempt} attempts`;
      const problem = `${this.#speaker(reply)} gave no acceptable reply in ${tries}. ${reason}`;
      throw Object.assign(new TroupeError("VALIDATION_FAILED", problem), { reason, attempts: attempt });
    }
    const feedback = `Your reply was not accepted. ${reason}\nReply again in full, with that corrected.`;
    this.#exchange.push(replyMessage(reply, spec.name), { role: "user", content: feedback });
    return undefined;
  }

  #ask(hints: CallHints): Promise<ModelReply> {
    const request = this.#request();
    if (!this.history) return callModelWith(this.ctx, this.spec.step ?? "model", request, hints);
    return this.history.ask(request, request.messages.length - this.given.length - this.#exchange.length, hints);
  }

  async run(): Promise<AgentResult> {
    const origins = new Map(this.tools.map(({ name, origin }) => [name, origin]));
    for (;;) {
      this.#turns++;
      const reply = await this.#ask({ origins });
      this.#usage = addUsage(this.#usage, reply.usage);
      this.spec.onReply?.(reply);
      const result = await (reply.toolCalls.length > 0 ? this.#useTools(reply) : this.#answer(reply));
      if (result) return result;
    }
  }
}

/**
 * The agent loop: calls the model and its tools until it gives a reply that passes. Call it from a handler, outside
 * any step, and one at a time there: to run several at once, give each an executor.
 */
export const runAgent = (ctx: Context, spec: AgentSpec, input: string | readonly ChatMessage[]): Promise<AgentResult> =>
  runLoop(ctx, spec, input, undefined);

export async function runLoop(
  ctx: Context,
  spec: AgentSpec,
  input: string | readonly ChatMessage[],
  history: History | undefined,
): Promise<AgentResult> {
  const messages = toMessages(input);
  return new Loop(ctx, spec, await gatherTools(ctx, spec.tools ?? []), messages, history).run();
}
