import type { LanguageModelV3, LanguageModelV3CallOptions } from "@ai-sdk/provider";
import { messageOf } from "#core";
import { cutShort, Fault, httpFault, reasonOf, reportedFault, stalled, unknownForm } from "../../faults.ts";
import { fieldsOf } from "../../json.ts";
import type { LanguageModel, ProviderCall } from "../../provider.ts";
import type { Answer, Prompt } from "../../request.ts";
import { ReplyBuilder } from "./reply.ts";

/** Calls one of the AI SDK's models. */

/** Its errors are told by their fields, since each major has its own classes. */
function faultOf(thrown: unknown): unknown {
  for (let inner = thrown; inner instanceof Error; inner = inner.cause) if (inner instanceof Fault) return inner;
  if (!(thrown instanceof Error)) return reportedFault(thrown);
  const { name, statusCode, responseBody, responseHeaders, cause, isRetryable } = fieldsOf(thrown);
  if (typeof statusCode === "number" && statusCode >= 400)
    return httpFault(
      statusCode,
      typeof responseBody === "string" && responseBody ? responseBody : thrown.message,
      responseHeaders,
    );
  if (name === "AI_UnsupportedFunctionalityError")
    return new Fault("INVALID_INPUT", `cannot take the request: ${thrown.message}`);
  if (name === "AI_LoadAPIKeyError") return new Fault("MISSING_CREDENTIAL", `has no key: ${thrown.message}`);
  if (name === "AI_TypeValidationError" || fieldsOf(cause).name === "AI_TypeValidationError") return unknownForm();
  if (name === "AI_APICallError" && statusCode === undefined && isRetryable)
    return new Fault("MODEL_UNAVAILABLE", `could not be reached: ${reasonOf(thrown)}`);
  const isBroken =
    name === "AI_APICallError" || name === "AI_JSONParseError" || /terminated|finish reason/i.test(messageOf(thrown));
  return isBroken ? cutShort(reasonOf(thrown)) : thrown;
}

/** A library warns of its own defaults too, and of an output schema that the messages ask for as well. */
const wasGiven = (prompt: Prompt, setting: string) => setting !== "output" && fieldsOf(prompt)[setting] !== undefined;

export async function run(
  given: LanguageModel,
  options: LanguageModelV3CallOptions,
  prompt: Prompt,
  call: ProviderCall,
): Promise<Answer> {
  const model = given as LanguageModelV3;
  const reply = new ReplyBuilder(call);
  const stop = new AbortController();
  const abortSignal = AbortSignal.any([call.signal, stop.signal]);
  // A user's model has a `fetch` of its own, so its silence is timed here. Raw chunks count as signs of life.
  let timer: NodeJS.Timeout | undefined;
  const silence = new Promise<never>(
    (_, reject) => (timer = setTimeout(() => reject(stalled(call.stallMs)), call.stallMs)),
  );
  abortSignal.addEventListener("abort", () => clearTimeout(timer));

  async function read(): Promise<void> {
    if (!call.stream) {
      const { content, warnings, ...finish } = await model.doGenerate({ ...options, abortSignal });
      for (const part of content) reply.addContent(part);
      return void Object.assign(reply, { finish, warnings });
    }
    const { stream } = await model.doStream({ ...options, abortSignal, includeRawChunks: true });
    for await (const part of stream) {
      if (abortSignal.aborted) return;
      timer?.refresh();
      if (part.type === "error") throw part.error;
      reply.addPart(part);
    }
  }

  try {
    await Promise.race([read(), silence]);
  } catch (error) {
    if (!reply.finish) throw faultOf(error);
  } finally {
    stop.abort();
  }
  const answer = reply.answer(call.stream);
  return { ...answer, ignored: answer.ignored?.filter(({ setting }) => wasGiven(prompt, setting)) };
}
