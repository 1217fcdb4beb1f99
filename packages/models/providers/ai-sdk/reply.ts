import type {
  LanguageModelV2CallWarning,
  LanguageModelV2StreamPart,
  LanguageModelV3Content,
  LanguageModelV3StreamPart,
  SharedV3Warning,
} from "@ai-sdk/provider";
import { cutShort, Fault } from "../../faults.ts";
import { fieldsOf } from "../../json.ts";
import type { ProviderCall } from "../../provider.ts";
import type { Answer, FinishReason, IgnoredSetting, TokenCounts } from "../../request.ts";
import { merged } from "../extra.ts";
import { type Slot, worthKeeping } from "../layout.ts";

/** The reply of one of the AI SDK's models. That of `ai` 7 has all that is read here as `ai` 6 has it. */

export type StreamPart = LanguageModelV2StreamPart | LanguageModelV3StreamPart;
export type Finish = Omit<Extract<StreamPart, { type: "finish" }>, "type">;
export type Warning = LanguageModelV2CallWarning | SharedV3Warning;

interface Block {
  type: "text" | "reasoning" | "call";
  text: string;
  meta?: unknown;
}

/** The AI SDK's names of settings, where they are not ours. */
const SETTINGS: Record<string, string> = {
  maxOutputTokens: "maxTokens",
  stopSequences: "stop",
  responseFormat: "output",
};
const CUT_SHORT = ["pause_turn", "schema_enforcement_failed"];

function ignoredBy(warning: Warning): IgnoredSetting[] {
  const name = "feature" in warning ? warning.feature : warning.type === "unsupported-setting" && warning.setting;
  if (typeof name !== "string") return [];
  const setting = /thinking|reasoning|effort/i.test(name) ? "reasoning" : (SETTINGS[name] ?? name);
  return [{ setting, reason: ("details" in warning && warning.details) || "The model has no such setting." }];
}

function tokensOf({ usage, providerMetadata = {} }: Finish): TokenCounts | undefined {
  if ("totalTokens" in usage || typeof usage.inputTokens !== "object") {
    const counts = usage as Extract<Finish["usage"], { totalTokens: unknown }>;
    const { inputTokens, outputTokens = 0, totalTokens = 0, cachedInputTokens = 0, reasoningTokens } = counts;
    if (inputTokens === undefined || !Number.isFinite(inputTokens + outputTokens)) return undefined;
    const { anthropic, bedrock } = providerMetadata;
    // In `ai` 5 these two leave the cache out of the input, and Google leaves the reasoning out of the output.
    if (!anthropic && !bedrock)
      return {
        inputTokens,
        outputTokens: Math.max(outputTokens, totalTokens - inputTokens || 0),
        cachedInputTokens,
        reasoningTokens,
      };
    const cacheWriteTokens = Number(
      anthropic?.cacheCreationInputTokens ?? fieldsOf(bedrock?.usage).cacheWriteInputTokens ?? 0,
    );
    return {
      inputTokens: inputTokens + cachedInputTokens + cacheWriteTokens,
      outputTokens,
      cachedInputTokens,
      cacheWriteTokens,
      reasoningTokens,
    };
  }
  const { inputTokens: input, outputTokens: output } = usage;
  if (input.total === undefined) return undefined;
  return {
    inputTokens: input.total,
    outputTokens: output.total ?? 0,
    cachedInputTokens: input.cacheRead,
    cacheWriteTokens: input.cacheWrite,
    reasoningTokens: output.reasoning,
  };
}

function finishOf({ finishReason }: Finish, streamed: boolean): { reason: FinishReason; raw: string } {
  const { unified, raw } = typeof finishReason === "string" ? { unified: finishReason, raw: undefined } : finishReason;
  if (raw === "model_context_window_exceeded")
    throw new Fault("CONTEXT_OVERFLOW", `filled its context window before its reply was complete (${raw})`);
  if (["error", "interrupted"].includes(unified) || CUT_SHORT.includes(raw ?? ""))
    throw cutShort(`its finish reason is ${raw ?? unified}`);
  // A stream that just stops is given a finish too, with no reason from the server.
  const isMadeUp =
    unified === "unknown" || (typeof finishReason === "object" && unified === "other" && raw === undefined);
  if (streamed && isMadeUp) throw cutShort();
  return {
    reason: unified === "length" ? unified : unified === "content-filter" ? "refusal" : "stop",
    raw: raw ?? unified,
  };
}

/** Puts a reply together from a stream's parts, or from the content of a whole one. */
export class ReplyBuilder {
  finish: Finish | undefined;
  warnings: readonly Warning[] = [];
  readonly #blocks: Block[] = [];
  readonly #open = new Map<string, Block>();
  readonly #calls: NonNullable<Answer["toolCalls"]> = [];

  constructor(private readonly call: ProviderCall) {}

  addContent(part: LanguageModelV3Content): void {
    if (part.type === "text" || part.type === "reasoning")
      this.#blocks.push({ type: part.type, text: part.text, meta: part.providerMetadata });
    // The provider has made such a call itself.
    if (part.type !== "tool-call" || part.providerExecuted) return;
    this.#blocks.push({ type: "call", text: "", meta: part.providerMetadata });
    this.#calls.push({ id: part.toolCallId, name: part.toolName, arguments: part.input });
  }

  addPart(part: StreamPart): void {
    if (part.type === "stream-start") this.warnings = part.warnings;
    if (part.type === "finish") this.finish = part;
    if (part.type === "tool-call") this.addContent(part);
    const [, type, phase] = /^(text|reasoning)-(start|delta|end)$/.exec(part.type) ?? [];
    if ((type !== "text" && type !== "reasoning") || !("id" in part)) return;

    const key = `${type} ${part.id}`;
    let block = phase === "start" ? undefined : this.#open.get(key);
    if (!block) this.#blocks.push((block = { type, text: "" }));
    this.#open.set(key, block);
    if ("providerMetadata" in part) block.meta = merged(block.meta, part.providerMetadata);
    if (!("delta" in part)) return;
    block.text += part.delta;
    if (type === "text") this.call.onToken(part.delta);
    else this.call.onReasoning(part.delta);
  }

  answer(streamed: boolean): Answer {
    const { finish } = this;
    if (!finish) throw cutShort();
    const { reason, raw } = finishOf(finish, streamed);
    const textOf = (wanted: Block["type"]) =>
      this.#blocks.map(({ type, text }) => (type === wanted ? text : "")).join("");
    const { explanation } = fieldsOf(finish.providerMetadata?.anthropic?.stopDetails);
    const refusal = typeof explanation === "string" ? explanation : textOf("text") || `its finish reason is ${raw}`;
    const slots = this.#blocks.map(({ type, text, meta: given }): Slot => {
      const meta = Object.keys(fieldsOf(given)).length > 0 ? given : undefined;
      return type === "reasoning"
        ? { type, text, meta }
        : type === "text"
          ? { type, length: text.length, meta }
          : { type, meta };
    });
    return {
      text: reason === "refusal" ? refusal : textOf("text"),
      reasoning: textOf("reasoning"),
      toolCalls: this.#calls,
      providerData: worthKeeping(slots),
      finishReason: reason,
      usage: tokensOf(finish),
      ignored: this.warnings.flatMap(ignoredBy),
    };
  }
}
