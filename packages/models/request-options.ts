import { oneOf, type OptionRules } from "#core";
import { type EmbeddingRequest, type ModelRequest, type ModelTarget, type Price, REASONING_LEVELS } from "./request.ts";

export const PRICE_OPTIONS: OptionRules<Price> = {
  input: "number",
  output: "number",
  cachedInput: "number",
  cacheWrite: "number",
};

export const TARGET_OPTIONS: OptionRules<ModelTarget> = {
  model: ["string", "object"],
  provider: ["string", "object"],
  baseUrl: "string",
  credential: ["string", "function"],
  timeoutMs: "number",
  attempts: "number",
  price: PRICE_OPTIONS,
};

export const REQUEST_OPTIONS: OptionRules<ModelRequest> = {
  ...TARGET_OPTIONS,
  messages: "any",
  tools: "list",
  toolChoice: [oneOf(["auto", "none", "required"]), { name: "string" }],
  output: "object",
  outputName: "string",
  metadata: "object",
  mock: ["string", "object"],
  purpose: "object",
  reasoning: oneOf(REASONING_LEVELS),
  cache: "boolean",
  temperature: "number",
  topP: "number",
  maxTokens: "number",
  stop: "list",
  seed: "number",
  frequencyPenalty: "number",
  presencePenalty: "number",
  extra: "object",
  stream: "boolean",
  quiet: "boolean",
  allowTruncated: "boolean",
};

export const EMBEDDING_OPTIONS: OptionRules<EmbeddingRequest> = {
  ...TARGET_OPTIONS,
  model: "string",
  input: "any",
  dimensions: "number",
  extra: "object",
};
