import { type Context, hasCode, storedCalls } from "#core";
import { type CallHints, callModelWith, type ChatMessage, type ModelReply, type ModelRequest } from "#models";
import { cutToFit, hasFile, inWindow, shortened, startOfNewest, tokensOf, withoutFiles } from "./fit.ts";
import type { Memory } from "./memory.ts";
import { summarise, summaryMessages, summaryTokens } from "./summary.ts";

export interface Limits {
  contextTokens?: number;
  window?: number;
}

const DEFAULT_CONTEXT_TOKENS = 32_000;
/** If a model refuses even this much, the instructions and tools are what is too long. */
const SMALLEST_BUDGET = 100;
const AFTER_OVERFLOW = 0.7;
/** Sizes are estimates, so a limit that was learned grows back with each turn, until the model refuses again. */
const REGROWTH = 1.01;

const nameOf = ({ model }: ModelRequest) => (typeof model === "object" ? model.modelId : (model ?? ""));

/** Calls the model with as much of a conversation's past as fits, for the calls of one turn. */
export class Prompter {
  summary: string | undefined;
  /** How many of the earlier messages the summary covers. */
  summarised: number;
  learned: Memory["learned"];

  #calls = 0;
  #sendsOldFiles = true;

  constructor(
    private readonly ctx: Context,
    private readonly limits: Limits,
    private readonly earlier: readonly ChatMessage[],
    { summary, summarised = 0, learned }: Memory,
  ) {
    this.summary = summary;
    this.summarised = summarised;
    const tokens = Math.ceil((learned?.tokens ?? Infinity) * REGROWTH);
    if (learned && tokens < this.#mostTokens) this.learned = { model: learned.model, tokens };
  }

  get #mostTokens(): number {
    return this.limits.contextTokens ?? DEFAULT_CONTEXT_TOKENS;
  }

  /** The earlier messages that a call carries as they are. */
  get recent(): ChatMessage[] {
    const messages = inWindow(this.earlier.slice(this.summarised), this.limits.window ?? Infinity);
    return this.#sendsOldFiles ? messages : messages.map(withoutFiles);
  }

  get #summaryStep(): string {
    return `conversation:summary:${this.#calls + 1}`;
  }

  /** Whether the next call was made before, with no summary ahead of it, as in a turn that release 0.1.0 began. */
  get #wasCalledWithoutSummary(): boolean {
    const calls = storedCalls(this.ctx);
    return calls.includes(`step:model#${this.#calls}`) && !calls.includes(`step:${this.#summaryStep}#0`);
  }

  /** Summarises well past what is needed, so that many turns go by, and the provider's cache holds, until the next. */
  async #makeRoom(request: ModelRequest, current: ChatMessage[], budget: number): Promise<void> {
    const { recent, summary } = this;
    const size = tokensOf(current);
    // A turn that is too large by itself will be cut, whatever else is sent.
    const needed = size <= budget * 0.8 ? size : budget / 2;
    if (tokensOf([...summaryMessages(summary), ...recent]) + needed <= budget || this.#wasCalledWithoutSummary) return;
    const start = startOfNewest(recent, Math.min(budget * 0.4, budget * 0.75 - needed), (each) => tokensOf([each]));
    if (start === 0) return;
    this.summary = await summarise(this.ctx, this.#summaryStep, {
      request,
      summary,
      messages: recent.slice(0, start),
      budget,
    });
    this.summarised = this.earlier.length - (recent.length - start);
  }

  async ask(request: ModelRequest, instructions: number, hints: CallHints): Promise<ModelReply> {
    const [fixed, current] = [request.messages.slice(0, instructions), request.messages.slice(instructions)];
    const model = nameOf(request);
    let budget = this.learned?.model === model ? this.learned.tokens : this.#mostTokens;
    for (;;) {
      await this.#makeRoom(request, current, budget);
      const summary = summaryMessages(this.summary && shortened(this.summary, summaryTokens(budget)));
      const whole = [...summary, ...this.recent, ...current];
      const sent = cutToFit(whole, budget);
      if (sent !== whole) this.ctx.emit("context.cut", { tokens: tokensOf(whole), contextTokens: budget });
      try {
        this.#calls++;
        return await callModelWith(this.ctx, "model", { ...request, messages: [...fixed, ...sent] }, hints);
      } catch (error) {
        // A file of an earlier turn may be one that this model does not take, or whose address has lapsed.
        const isRefused = hasCode(error, "INVALID_INPUT") || hasCode(error, "MODEL_REJECTED");
        if (isRefused && this.recent.some(hasFile)) {
          this.#sendsOldFiles = false;
          continue;
        }
        budget = Math.floor(Math.min(budget, tokensOf(sent)) * AFTER_OVERFLOW);
        if (!hasCode(error, "CONTEXT_OVERFLOW") || budget < SMALLEST_BUDGET) throw error;
        // With a file in it, the size that was refused says little of what the model takes.
        if (!sent.some(hasFile)) this.learned = { model, tokens: budget };
      }
    }
  }
}
