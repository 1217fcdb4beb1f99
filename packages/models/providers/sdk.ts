import type { ZodType } from "zod";
import { parseJson, RepeatedKeyError } from "#io";
import { cutShort, Fault, httpFault, reportedFault, unknownForm } from "../faults.ts";
import { fieldsOf } from "../json.ts";
import type { ProviderCall } from "../provider.ts";

/** What the built-in providers have in common. */

export function baseUrlOf({ baseUrl }: ProviderCall): URL {
  if (baseUrl === undefined) throw new Fault("INVALID_ARGUMENT", "needs a baseUrl");
  return new URL(baseUrl);
}

/** A refusal becomes a fault here, since the SDKs lose the error bodies of other providers than their own. */
export async function fetchOk(call: ProviderCall, ...request: Parameters<typeof fetch>): Promise<Response> {
  const response = await call.fetch(...request);
  if (response.ok) return response;
  throw httpFault(response.status, await response.text().catch(() => ""), response.headers);
}

/** Some servers answer whole although they were asked to stream. */
export function isStream(response: Response, call: ProviderCall): boolean {
  const type = response.headers.get("content-type") ?? "";
  return type.includes("event-stream") || (call.stream && !/application\/json|html/.test(type));
}

export function checked<T>(schema: ZodType<T>, value: unknown): T {
  if (fieldsOf(value).error) throw reportedFault(value);
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  throw unknownForm(error.issues[0]?.path.join(".") || undefined);
}

export async function readWhole<T>(schema: ZodType<T>, response: Response): Promise<T> {
  const text = await response.text();
  let value: unknown;
  try {
    value = parseJson(text);
  } catch (error) {
    if (error instanceof RepeatedKeyError) throw new Fault("MODEL_FAILED", `sent ambiguous JSON. ${error.message}`);
    if (/^\s*(\{|$)/.test(text)) throw cutShort("its JSON is unfinished");
  }
  return checked(schema, value);
}
