import { isPlain, messageOf } from "#core";
import { Lines, parseJson, RepeatedKeyError } from "#io";
import { withBareNumbersIn } from "./long-arguments.ts";

/** The SDK reads messages with `JSON.parse`, which rounds long ids. These rewrite a message before it gets there. */

const INTERNAL_ERROR = -32603;

/** A finished task holds its call's result in its own. */
const isStructuredResult = (message: unknown): message is { id: unknown } =>
  isPlain(message) &&
  isPlain(message.result) &&
  ("structuredContent" in message.result || isStructuredResult(message.result));

/** Only a call's result changes: in a list of tools, a long number is a schema's bound, and must stay a number. */
export function exactMessage(json: string): string {
  if (!json.includes('"structuredContent"')) return json;
  try {
    const message = parseJson(json);
    return isStructuredResult(message) ? JSON.stringify(message) : json;
  } catch (error) {
    const message: unknown = error instanceof RepeatedKeyError && JSON.parse(json);
    if (!isStructuredResult(message)) return json;
    const refusal = { code: INTERNAL_ERROR, message: messageOf(error) };
    return JSON.stringify({ jsonrpc: "2.0", id: message.id, error: refusal });
  }
}

async function* exactEvents(body: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  const lines = new Lines();
  const data: string[] = [];
  for await (const chunk of body) {
    for (const line of lines.add(chunk)) {
      if (line.startsWith("data:")) data.push(line.slice("data:".length));
      else if (line !== "" || data.length === 0) yield Buffer.from(`${line}\n`);
      else yield Buffer.from(`data:${exactMessage(data.splice(0).join(" "))}\n\n`);
    }
  }
  yield Buffer.from(lines.unfinished);
}

export async function exactFetch(url: string | URL, init?: RequestInit): Promise<Response> {
  const response = await fetch(url, init && withBareNumbersIn(init));
  if (response.status !== 200 || !response.body) return response;
  const isStream = /event-stream/i.test(response.headers.get("content-type") ?? "");
  return new Response(isStream ? exactEvents(response.body) : exactMessage(await response.text()), response);
}
