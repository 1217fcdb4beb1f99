import OpenAI from "openai";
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

/** Retries, time limits and logs are the model layer's own. */
const SDK_OPTIONS = { maxRetries: 0, timeout: 2 ** 31 - 1, logLevel: "off" } as const;

function clientFor(dialect: Dialect, call: ProviderCall, fetch: ProviderCall["fetch"]): OpenAI {
  const url = baseUrlOf(call);
  // People give a server's origin, its API's root or the whole endpoint.
  const path = url.pathname.replace(/\/+$/, "").replace(/\/(chat\/completions|responses)$/, "") || "/v1";
  const headers = {
    "content-type": "application/json",
    ...(call.apiKey && { authorization: `Bearer ${call.apiKey}` }),
  };
  // The SDK adds an organisation and other headers from the environment, which are for OpenAI alone.
  const isOpenAi = dialect === "openai" && url.hostname.endsWith(".openai.com") && call.apiKey;
  return new OpenAI({
    ...SDK_OPTIONS,
    apiKey: call.apiKey ?? "none",
    baseURL: url.origin + path,
    defaultQuery: Object.fromEntries(url.searchParams),
    fetch: isOpenAi ? fetch : (address, init) => fetch(address, { ...init, headers }),
  });
}

/** Sends a request through the SDK, which would otherwise wrap the gates' faults. */
async function send(
  dialect: Dialect,
  call: ProviderCall,
  request: (client: OpenAI) => { asResponse(): Promise<Response> },
) {
  let failure: unknown;
  const client = clientFor(dialect, call, (url, init) =>
    fetchOk(call, url, init).catch((error: unknown) => {
      throw (failure = error);
    }),
  );
  try {
    return await request(client).asResponse();
  } catch (error) {
    throw failure ?? error;
  }
}

async function complete(dialect: Dialect, prompt: Prompt, call: ProviderCall): Promise<Answer> {
  const body = bodyOf(dialect, prompt, call);
  const response = await send(dialect, call, ({ chat }) => chat.completions.create(body));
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
  const response = await send("openai", call, ({ responses }) => responses.create(body));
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
  const body = withExtra({ model: call.model, input, encoding_format: "float" as const, ...size }, extra);
  const response = await send(dialect, call, (client) => client.embeddings.create(body));
  const { data, usage } = await readWhole(embeddings, response);
  const vectors = data.sort((a, b) => (a.index ?? 0) - (b.index ?? 0)).map(({ embedding }) => embedding);
  return { vectors, inputTokens: usage?.prompt_tokens ?? undefined };
}
