import type { AnthropicLanguageModelOptions } from "@ai-sdk/anthropic";
import type { GoogleLanguageModelOptions } from "@ai-sdk/google";
import type { LanguageModel } from "../../provider.ts";
import type { Prompt } from "../../request.ts";

/** Before `ai` 7, each provider has its own option for reasoning. */

type Level = NonNullable<Prompt["reasoning"]>;

/** Tokens, for the older models that take a budget in place of a level. */
const BUDGETS = { none: 0, low: 2048, medium: 8192, high: 24_576 };
/** Those before 4.6. */
const CLAUDE_WITH_BUDGET = /claude-(3|(haiku|sonnet|opus)-4([-.][015](?!\d)|-\d{8}|@|$))/;

function claude(model: string, level: Level): Pick<AnthropicLanguageModelOptions, "thinking" | "effort"> {
  // Anthropic's package knows which models cannot stop thinking, and the low effort is for those.
  if (level === "none")
    return { thinking: { type: "disabled" }, ...(!CLAUDE_WITH_BUDGET.test(model) && { effort: "low" }) };
  if (CLAUDE_WITH_BUDGET.test(model)) return { thinking: { type: "enabled", budgetTokens: BUDGETS[level] } };
  return { thinking: { type: "adaptive", display: "summarized" }, effort: level };
}

function gemini(model: string, level: Level): GoogleLanguageModelOptions["thinkingConfig"] {
  const includeThoughts = level !== "none";
  if (/gemini-2/.test(model)) return { thinkingBudget: BUDGETS[level], includeThoughts };
  // Later ones cannot stop thinking. One that refuses `minimal` too is asked again with `low`.
  return { thinkingLevel: level === "none" ? "minimal" : level, includeThoughts };
}

function bedrock(model: string, level: Level): object {
  if (!model.includes("claude"))
    return level === "none" ? { type: "disabled" } : { type: "enabled", maxReasoningEffort: level };
  const { thinking, effort } = claude(model, level);
  return { ...thinking, maxReasoningEffort: effort };
}

export function reasoningOptions({ provider, modelId }: LanguageModel, level: Level): object {
  const name = provider.replace(/\..*/, "");
  if (provider.includes("anthropic")) return { anthropic: claude(modelId, level) };
  if (/google|vertex/.test(name)) return { google: { thinkingConfig: gemini(modelId, level) } };
  if (/bedrock$/.test(name)) return { bedrock: { reasoningConfig: bedrock(modelId, level) } };
  if (name === "openrouter") return { openrouter: { reasoning: { effort: level } } };
  if (name === "mistral") return { mistral: { reasoningEffort: level === "none" ? level : "high" } };
  if (name === "deepseek" && level === "none") return { deepseek: { thinking: { type: "disabled" } } };
  const summary = provider.endsWith(".responses") && level !== "none" && { reasoningSummary: "auto" };
  return { [name === "azure" ? "openai" : name]: { reasoningEffort: level, ...summary } };
}
