import type { Answer, EmbeddingRequest, Prompt } from "./request.ts";

/** One attempt at a call. Its text has been through the sanitizer. */
export interface ProviderCall {
  /** Without the provider's prefix. */
  model: string;
  runId: string;
  executor: string;
  step: string;
  baseUrl?: string;
  apiKey?: string;
  signal: AbortSignal;
  /** Keeps to the node's gates through redirects, and gives up on a silent server. */
  fetch: typeof fetch;
  stream: boolean;
  /** Hands on new text as it arrives. */
  onToken: (delta: string) => void;
  /** The same for the model's reasoning. */
  onReasoning: (delta: string) => void;
  /** How long a server may be silent, for a provider that does not use `fetch`. */
  stallMs: number;
}

/** A language model of the AI SDK, as `ai` 5, 6 or 7 takes it. */
export interface LanguageModel {
  readonly specificationVersion: "v2" | "v3" | "v4";
  readonly provider: string;
  readonly modelId: string;
  doGenerate(options: never): PromiseLike<unknown>;
  doStream(options: never): PromiseLike<unknown>;
}

export type TextsToEmbed = Pick<EmbeddingRequest, "dimensions" | "extra"> & { input: string[] };

export interface Embeddings {
  vectors: number[][];
  inputTokens?: number;
}

/** A source of models. An error that it throws is tried again if its `status` is 408, 409, 429 or 5xx. */
export interface Provider {
  /** The starts of the model names that it serves. */
  models?: readonly string[];
  /** The gates judge it by this address. With none, it counts as the cloud. */
  baseUrl?: string;
  /** It calls no server, so no gate applies and it costs nothing unless its model has a price of the user's. */
  offline?: boolean;
  /** The name of its key, or several to try in order. */
  credential?: string | readonly string[];
  /** The key itself, in place of `credential`. */
  apiKey?: string;
  generate(prompt: Prompt, call: ProviderCall): Answer | string | Promise<Answer | string>;
  embed?(request: TextsToEmbed, call: ProviderCall): Embeddings | Promise<Embeddings>;
}
