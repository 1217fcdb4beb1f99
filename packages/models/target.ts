import { checkDuration, TroupeError } from "#core";
import { fieldsOf } from "./json.ts";
import { isPrice } from "./prices.ts";
import type { LanguageModel } from "./provider.ts";
import type { ModelTarget } from "./request.ts";

/** Checks of the options that say which model to call. */

const invalid = (problem: string) => new TroupeError("INVALID_ARGUMENT", problem);

export function isLanguageModel(value: unknown): value is LanguageModel {
  const { specificationVersion, doGenerate, doStream } = fieldsOf(value);
  const hasMethods = typeof doGenerate === "function" && typeof doStream === "function";
  return hasMethods && ["v2", "v3", "v4"].includes(specificationVersion as string);
}

export function checkTarget({
  model,
  provider,
  baseUrl,
  credential,
  attempts = 1,
  timeoutMs,
  price,
}: ModelTarget): void {
  if (typeof model === "object") {
    if (!isLanguageModel(model)) throw invalid("model must be a name, or a language model of the AI SDK 5, 6 or 7.");
    if (provider ?? baseUrl ?? credential)
      throw invalid("A model of the AI SDK has its own address and key. Leave out provider, baseUrl and credential.");
  }
  if (!(attempts >= 1)) throw invalid("attempts must be at least 1.");
  if (price !== undefined && !isPrice(price))
    throw invalid("price must be { input, output }, in dollars for a million tokens.");
  if (timeoutMs !== undefined && timeoutMs !== Infinity) checkDuration("timeoutMs", timeoutMs);
}
