import OpenAI from "openai";
import type { ProviderCall } from "../provider.ts";
import { fetchOk } from "./sdk.ts";

/** Retries, time limits and logs are the model layer's own. */
const SDK_OPTIONS = { maxRetries: 0, timeout: 2 ** 31 - 1, logLevel: "off" } as const;

/** Sends a request to OpenAI itself. The gates' faults come out as they are, though the SDK would wrap them. */
export async function post(call: ProviderCall, address: string, body: object): Promise<Response> {
  let failure: unknown;
  const client = new OpenAI({
    ...SDK_OPTIONS,
    apiKey: call.apiKey,
    fetch: (url, init) =>
      fetchOk(call, url, init).catch((error: unknown) => {
        throw (failure = error);
      }),
  });
  try {
    return await client.post(address, { body }).asResponse();
  } catch (error) {
    throw failure ?? error;
  }
}
