import { isObject } from "#core";
import { Fault } from "./faults.ts";
import { fieldsOf } from "./json.ts";
import type { Answer } from "./request.ts";

const FIELDS = [
  "text",
  "toolCalls",
  "finishReason",
  "usage",
  "reasoning",
  "providerData",
  "ignored",
] satisfies (keyof Answer)[];

function problemOf(given: unknown): string | undefined {
  if (!isObject(given)) return `gave ${String(given)}`;
  const { text, toolCalls = [], usage, reasoning = "", ignored = [] } = fieldsOf(given);
  const strangers = Object.keys(given).filter((name) => !(FIELDS as string[]).includes(name));
  // An answer under another name, such as `content`, would otherwise pass for an empty reply.
  if (text === undefined && !("toolCalls" in given) && strangers.length > 0) return `gave ${strangers.join(", ")}`;
  if (text !== undefined && typeof text !== "string") return "gave a text that is no string";
  if (!Array.isArray(toolCalls) || toolCalls.some((call) => typeof fieldsOf(call).name !== "string"))
    return "gave toolCalls that are no list of { name, arguments }";
  if (typeof reasoning !== "string") return "gave a reasoning that is no string";
  if (!Array.isArray(ignored)) return "gave an ignored that is no list of { setting, reason }";
  const {
    inputTokens,
    outputTokens,
    cachedInputTokens = 0,
    cacheWriteTokens = 0,
    reasoningTokens = 0,
  } = fieldsOf(usage);
  const counts = [inputTokens, outputTokens, cachedInputTokens, cacheWriteTokens, reasoningTokens];
  if (usage && !counts.every((count) => Number.isFinite(count) && (count as number) >= 0))
    return "gave a usage that is not { inputTokens, outputTokens }";
  return undefined;
}

/** Checks what a provider gave, which may be a user's. */
export function toAnswer(given: unknown): Answer {
  if (typeof given === "string") return { text: given };
  const problem = problemOf(given);
  if (!problem) return given as Answer;
  throw new Fault("INVALID_ARGUMENT", `has a provider that ${problem}. It must give text, or { ${FIELDS.join(", ")} }`);
}
