import type { Embeddings, ProviderCall, TextsToEmbed } from "../provider.ts";
import type { Answer, Prompt } from "../request.ts";
import { generateWith } from "./ai-sdk/built-in.ts";
import { optionsOf } from "./ai-sdk/options.ts";
import { schemaFormat } from "./output.ts";
import { baseUrlOf } from "./sdk.ts";

/** The root of Gemini's own API, or nothing for an address of Chat Completions, such as a gateway's `/v1`. */
function nativeRoot(call: ProviderCall): string | undefined {
  const { origin, hostname, pathname } = baseUrlOf(call);
  const path = pathname.replace(/\/+$/, "");
  const isChat =
    /\/(openai|chat\/completions)$/.test(path) || (path.endsWith("/v1") && !hostname.endsWith(".googleapis.com"));
  return isChat ? undefined : origin + (path || "/v1beta");
}

export async function generate(prompt: Prompt, call: ProviderCall): Promise<Answer> {
  const baseURL = nativeRoot(call);
  if (!baseURL) return (await import("./openai.ts")).generate("gemini", prompt, call);

  const { createGoogleGenerativeAI } = await import("@ai-sdk/google");
  const format = schemaFormat(prompt);
  // Before Gemini 3, a model that is held to a schema can call no tool.
  const enforced = format?.strict && !(prompt.tools?.length && /gemini-[12]/.test(call.model)) ? format : undefined;
  // A call with no id is given one later, which is the same when the step is made again.
  const settings = { baseURL, apiKey: call.apiKey ?? "none", generateId: () => "" };
  return generateWith(
    {
      modelWith: (fetch) => createGoogleGenerativeAI({ ...settings, fetch })(call.model),
      optionsFor: (model) => optionsOf(model, prompt, enforced),
      kept: ["generationConfig.responseMimeType", "generationConfig.responseSchema"],
    },
    prompt,
    call,
  );
}

/** Google serves embeddings in the form of OpenAI too, beside its own API. */
export async function embed(texts: TextsToEmbed, call: ProviderCall): Promise<Embeddings> {
  const root = nativeRoot(call);
  const baseUrl = root ? `${root}/openai${baseUrlOf(call).search}` : call.baseUrl;
  return (await import("./openai.ts")).embed("gemini", texts, { ...call, baseUrl });
}
