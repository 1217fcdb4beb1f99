import { cutShort } from "../faults.ts";
import type { Embeddings, ProviderCall, TextsToEmbed } from "../provider.ts";
import type { Answer, Prompt } from "../request.ts";
import { readEvents, TokenBatch } from "./events.ts";
import { withExtra } from "./extra.ts";
import { usesResponses, withoutRefused } from "./openai-models.ts";
import { chunk, completion, embeddings, ReplyBuilder } from "./openai-reply.ts";
import { bodyOf, type Dialect } from "./openai-request.ts";
import { answerOf, readStream, response as responsesReply } from "./responses-reply.ts";
import { responsesBody } from "./responses-request.ts";
import { baseUrlOf, checked, fetchOk, isStream, readWhole } from "./sdk.ts";

type Endpoint = "/chat/completions" | "/responses" | "/embeddings";

async function send(dialect: Dialect, call: ProviderCall, endpoint: Endpoint, body: object): Promise<Response> {
  const url = baseUrlOf(call);
  // People give a server's origin, its API's root or the whole endpoint.
  const root = url.origin + (url.pathname.replace(/\/+$/, "").replace(/\/(chat\/completions|responses)$/, "") || "/v1");
  const address = root + endpoint + url.search;
  // The SDK adds an organisation and other headers from the environment, which are for OpenAI alone.
  if (dialect === "openai" && url.hostname.endsWith(".openai.com") && call.apiKey)
    return (await import("./openai-sdk.ts")).post(call, address, body);
  const headers = {
    "content-type": "application/json",
    ...(call.apiKey && { authorization: `Bearer ${call.apiKey}` }),
  };
  return fetchOk(call, address, { method: "POST", headers, body: JSON.stringify(body) });
}

async function complete(dialect: Dialect, prompt: Prompt, call: ProviderCall): Promise<Answer> {
  const body = bodyOf(dialect, prompt, call);
  const response = await send(dialect, call, "/chat/completions", body);
  const tokens = new TokenBatch(call);
  const reply = new ReplyBuilder(call.model, tokens);
  if (!isStream(response, call)) {
    reply.add(await readWhole(completion, response));
    tokens.flush();
    return reply.answer();
  }

  try {
    await readEvents(response, tokens, (event) => reply.add(checked(chunk, event)));
  } catch (error) {
    // Only the count of tokens comes after the finish, and that is not worth paying for the reply again.
    if (!reply.finish) throw error;
  }
  if (!reply.finish) throw cutShort();
  return reply.answer();
}

async function respond(prompt: Prompt, call: ProviderCall): Promise<Answer> {
  const body = responsesBody(prompt, call);
  const response = await send("openai", call, "/responses", body);
  const reply = await (isStream(response, call) ? readStream(response, call) : readWhole(responsesReply, response));
  return answerOf(reply, prompt.output !== undefined);
}

export async function generate(dialect: Dialect, given: Prompt, call: ProviderCall): Promise<Answer> {
  const address = baseUrlOf(call);
  // A file may name OpenAI's address without naming the provider.
  const isOpenAi = dialect === "openai" || (dialect === "compatible" && /\.openai\.com$/.test(address.hostname));
  if (!isOpenAi && !/\/responses\/*$/.test(address.pathname)) return complete(dialect, given, call);
  const responses = usesResponses(address, call.model, given);
  const { prompt, ignored } = withoutRefused(given, call.model, responses);
  return { ...(await (responses ? respond(prompt, call) : complete("openai", prompt, call))), ignored };
}

export async function embed(
  dialect: Dialect,
  { input, dimensions, extra }: TextsToEmbed,
  call: ProviderCall,
): Promise<Embeddings> {
  const size = { [dialect === "mistral" ? "output_dimension" : "dimensions"]: dimensions };
  const body = withExtra({ model: call.model, input, encoding_format: "float", ...size }, extra);
  const response = await send(dialect, call, "/embeddings", body);
  const { data, usage } = await readWhole(embeddings, response);
  const vectors = data.sort((a, b) => (a.index ?? 0) - (b.index ?? 0)).map(({ embedding }) => embedding);
  return { vectors, inputTokens: usage?.prompt_tokens ?? undefined };
}
