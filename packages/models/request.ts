import type { JsonSchema, Span } from "#core";
import type { ChatMessage, ProviderData, ToolCall } from "./messages.ts";
import type { LanguageModel, Provider } from "./provider.ts";

/** A tool as the model sees it. */
export interface ToolDescription {
  name: string;
  description?: string;
  parameters: JsonSchema;
}

/** Which model to call, and how to reach it. */
export interface ModelTarget {
  /** A name such as `gpt-6-luna`, `provider/model`, or a model of the AI SDK. Default: the run's `model`, then the node's. */
  model?: string | LanguageModel;
  /** A name, or one for this call alone. Default: told by the model. The run's or the node's `provider` overrides it. */
  provider?: string | (Provider & { name?: string });
  /** In place of the provider's own address. The gates judge it like any other, and it gets only `credential`. */
  baseUrl?: string;
  /** The name of the key, for the node's credential resolver. Never the key itself, which a function may give. */
  credential?: string | (() => string | undefined | Promise<string | undefined>);
  /** For the whole call, with its retries. Default: none, though a server that stays silent is given up. */
  timeoutMs?: number;
  /** How often a fault that can pass is tried, counting the first. Default: 3. */
  attempts?: number;
  /** In place of the node's price for this model. */
  price?: Price;
}

/** US dollars for a million tokens. */
export interface Price {
  input: number;
  output: number;
  /** For input that is read from the provider's cache, and written to it. Default: `input`. */
  cachedInput?: number;
  cacheWrite?: number;
}

export const REASONING_LEVELS = ["none", "low", "medium", "high"] as const;

export interface Sampling {
  /** How much the model thinks before it answers. Default: as its provider has it. */
  reasoning?: (typeof REASONING_LEVELS)[number];
  /** Whether Claude caches the prompt. Default: in a tool loop or a conversation. Other models cache by themselves. */
  cache?: boolean;
  temperature?: number;
  topP?: number;
  maxTokens?: number;
  stop?: string[];
  seed?: number;
  frequencyPenalty?: number;
  presencePenalty?: number;
  /** Merged into the provider's request body, under its own names. For a model of the AI SDK, its `providerOptions`. */
  extra?: Record<string, unknown>;
}

/** What a provider is asked. */
export interface Prompt extends Sampling {
  messages: ChatMessage[];
  tools?: ToolDescription[];
  toolChoice?: "auto" | "none" | "required" | { name: string };
  /** Asks for JSON text that fits this schema. The caller parses and checks it. */
  output?: JsonSchema;
  /** The name of that schema, for providers that want one. Default: its `title`, or `output`. */
  outputName?: string;
  /** Labels that a stand-in can pick its reply by. Hosted providers refuse them, so only `local` sends them on. */
  metadata?: Record<string, string>;
  /** What the mock provider answers, in place of what it would make up. */
  mock?: string | Answer | { schema: JsonSchema };
  /** How the caller will read the reply. Only an offline provider is told, since it cannot read the instructions. */
  purpose?: Purpose;
}

export type Purpose =
  /** `VALID`, or `INVALID` and a reason. */
  | { kind: "judge" }
  /** An answer with its confidence, for the review gate. */
  | { kind: "review" }
  | { kind: "classify"; labels: string[] }
  /** Whether a team is done after so many turns, and who speaks next. */
  | { kind: "manage"; turns: number }
  /** The opening turn of a conversation, which this tool hands over to the first peer. */
  | { kind: "handoff"; transfer: string }
  /** JSON that the messages ask for, and the provider is not held to. */
  | { kind: "json"; schema: JsonSchema }
  /** A document of the same kind as the example. */
  | { kind: "draft"; example: string };

export interface ModelRequest extends ModelTarget, Prompt {
  /** Default: the node's `stream`. */
  stream?: boolean;
  /** Keeps the text out of the token events, which then tell only of the end. */
  quiet?: boolean;
  /** Gives a reply that was cut at `maxTokens`, in place of `MODEL_TRUNCATED`. */
  allowTruncated?: boolean;
}

export type FinishReason = "stop" | "tool_calls" | "length" | "refusal";

export interface TokenCounts {
  inputTokens: number;
  outputTokens: number;
  /** Those of `inputTokens` that were read from the provider's cache, and written to it. */
  cachedInputTokens?: number;
  cacheWriteTokens?: number;
  /** Those of `outputTokens` that the model thought with. */
  reasoningTokens?: number;
}

const TOKEN_DETAILS = ["cachedInputTokens", "cacheWriteTokens", "reasoningTokens"] as const;

/** The sums. A detail that is 0 is left out, since most providers cannot tell 0 from unknown. */
export function addTokens(...counts: TokenCounts[]): TokenCounts {
  const sum = (name: keyof TokenCounts) => counts.reduce((total, each) => total + (each[name] ?? 0), 0);
  const details = TOKEN_DETAILS.flatMap((name) => (sum(name) > 0 ? [[name, sum(name)] as const] : []));
  return { inputTokens: sum("inputTokens"), outputTokens: sum("outputTokens"), ...Object.fromEntries(details) };
}

/** A setting or a file that a call went without, since its model does not take it. */
export interface IgnoredSetting {
  setting: string;
  reason: string;
}

/** What a provider gives. Tokens that it does not count are estimated. */
export interface Answer {
  text?: string;
  /** `arguments` may be JSON text or a value. A missing `id` is made up. */
  toolCalls?: (Omit<ToolCall, "id" | "arguments"> & { id?: string; arguments?: unknown })[];
  finishReason?: FinishReason;
  usage?: TokenCounts;
  /** What the model thought, as far as its provider tells. */
  reasoning?: string;
  /** Comes back as the `providerData.value` of this reply's message, for as long as the history before it stays the same. */
  providerData?: unknown;
  ignored?: IgnoredSetting[];
}

export interface ModelUsage extends TokenCounts {
  /** `null` if the model has no price. */
  costUsd: number | null;
}

export interface ModelReply {
  text: string;
  /** Where credentials stand in `text`, so that the next call hides them again. Keep it with the message. */
  hidden?: Span[];
  toolCalls: ToolCall[];
  /** What the model thought, as far as its provider tells. */
  reasoning?: string;
  /** Keep it with the message, or the model loses its reasoning between the turns of a tool loop. */
  providerData?: ProviderData;
  ignored?: IgnoredSetting[];
  finishReason: FinishReason;
  provider: string;
  model: string;
  /** With failed attempts. It has been charged to the run already. */
  usage: ModelUsage;
  latencyMs: number;
  /** In a conversation: when it ended, and whether it was stopped, so that it is only the start of a reply. */
  at?: number;
  stopped?: true;
}

export interface EmbeddingRequest extends ModelTarget {
  model?: string;
  input: string | readonly string[];
  dimensions?: number;
  /** Further fields for the provider's request body, such as NVIDIA's `input_type`. */
  extra?: Record<string, unknown>;
}

export interface EmbeddingReply {
  /** One for each text, in order. */
  vectors: number[][];
  provider: string;
  model: string;
  usage: ModelUsage;
}

/** A piece of a reply or of its reasoning, as it arrives. */
export interface TokenEvent {
  runId: string;
  executor: string;
  step: string;
  /** The same for all pieces of one call. */
  callId: string;
  /** In a conversation: the id that the reply has in the transcript. */
  messageId?: string;
  provider: string;
  model: string;
  /** New text only. */
  delta: string;
  /** True exactly once for each call, last, also if it fails. */
  done: boolean;
  error?: string;
  /** Marks the first piece of each attempt: drop any text of this call that came before. */
  restart?: true;
}

/** The reply as a message, to carry the conversation on. */
export function replyMessage({ text, toolCalls, hidden, providerData }: ModelReply, name?: string): ChatMessage {
  return {
    role: "assistant",
    content: text,
    ...(name && { name }),
    ...(toolCalls.length > 0 && { toolCalls }),
    ...(hidden && { hidden }),
    ...(providerData && { providerData }),
  };
}

export const NO_USAGE: ModelUsage = { inputTokens: 0, outputTokens: 0, costUsd: 0 };

export function addUsage(a: ModelUsage, b: ModelUsage): ModelUsage {
  return {
    ...addTokens(a, b),
    costUsd: a.costUsd === null || b.costUsd === null ? null : a.costUsd + b.costUsd,
  };
}
