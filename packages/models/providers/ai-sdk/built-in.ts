import type { LanguageModelV3CallOptions } from "@ai-sdk/provider";
import { z } from "zod";
import type { LanguageModel, ProviderCall } from "../../provider.ts";
import type { Answer, Prompt } from "../../request.ts";
import { withExtra } from "../extra.ts";
import { withLongNumbersAsText } from "../long-numbers.ts";
import { baseUrlOf, fetchOk, isStream, readWhole } from "../sdk.ts";
import { run } from "./run.ts";

/** A built-in provider that is a package of the AI SDK, behind the gates' `fetch`. */
export interface BuiltIn {
  modelWith(fetch: ProviderCall["fetch"]): LanguageModel;
  optionsFor(model: LanguageModel): LanguageModelV3CallOptions;
  /** The paths in a request's body that `extra` may not change. */
  kept: string[];
}

export async function generateWith(provider: BuiltIn, prompt: Prompt, call: ProviderCall): Promise<Answer> {
  const query = baseUrlOf(call).searchParams;
  let whole: object | undefined;
  const model = provider.modelWith(async (address, init) => {
    const url = new URL(address);
    for (const [name, value] of query) url.searchParams.set(name, value);
    const json = init?.body as string;
    const body = prompt.extra ? JSON.stringify(withExtra(JSON.parse(json), prompt.extra, ...provider.kept)) : json;
    const response = await fetchOk(call, url, { ...init, body });
    if (isStream(response, call)) return withLongNumbersAsText(response);
    return Response.json((whole = await readWhole(z.looseObject({}), response)));
  });
  const options = provider.optionsFor(model);
  try {
    // The gates' `fetch` times a silence by its bytes, so it also hears those that are no event.
    return await run(model, options, prompt, { ...call, stallMs: 2 ** 31 - 1 });
  } catch (error) {
    if (!whole || !call.stream) throw error;
    // Some servers answer whole although they were asked to stream. Their reply is read again, and not asked for again.
    const again = provider.modelWith(() => Promise.resolve(Response.json(whole)));
    return run(again, options, prompt, { ...call, stream: false });
  }
}
