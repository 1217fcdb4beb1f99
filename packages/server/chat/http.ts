// What the two protocols share of HTTP: reading a request, refusing one, and a stream of server-sent events.
import { z } from "zod";
import { TroupeError } from "#troupe";
import { conform, readBody, refusal } from "#troupe/internal";
import { replacer } from "../json.ts";

/** Proxies close a connection that is silent for long, as it is while a tool works. */
const KEEP_ALIVE_MS = 15_000;
const HEADERS = { "cache-control": "no-store", "x-content-type-options": "nosniff" };

const STATUSES: [status: number, codes: RegExp][] = [
  [400, /^INVALID_/],
  [403, /^CHAT_FORBIDDEN$/],
  [409, /^(ID_CONFLICT|UNKNOWN_QUESTION)$/],
  [413, /^VALUE_TOO_LARGE$/],
];
const UNAVAILABLE = /^(CLOSED|SERVER_UNREACHABLE|STORE_UNAVAILABLE|TIMEOUT)$/;

export const Id = z
  .string()
  .regex(/^[^\p{Cc}\p{Cs}]{1,128}$/u, "must be 1 to 128 characters, with no control characters");

const PageQuery = z.object({
  limit: z.coerce.number().int().min(1).max(1000).optional(),
  before: z.string().optional(),
});

export const checked = <T>(schema: z.ZodType<T>, value: unknown, what: string): Promise<T> =>
  Promise.resolve(conform(schema, value, "INVALID_INPUT", what));

export const pageIn = ({ url }: Request) =>
  checked(PageQuery, Object.fromEntries(new URL(url).searchParams), "The query");

export function chatIdIn(segment: string): Promise<string> {
  try {
    return checked(Id, decodeURIComponent(segment), "The chat's id");
  } catch {
    throw new TroupeError("INVALID_INPUT", "The chat's id is not well encoded.");
  }
}

export async function bodyOf<T>(request: Request, schema: z.ZodType<T>, maxBytes: number): Promise<T> {
  // Any site can make a browser post a form with the user's cookies. For JSON the browser asks this server first.
  if (request.headers.has("origin") && !/^application\/json\b/i.test(request.headers.get("content-type") ?? "")) {
    throw new TroupeError("INVALID_INPUT", "A browser must send the body as application/json.");
  }
  return checked(schema, await readBody(request, maxBytes), "The body");
}

const StopBody = z.strictObject({ messageId: Id.optional() });

/** The id of the user's message whose reply is to stop, if the request names one. */
export async function messageToStop(request: Request, maxBytes: number): Promise<string | undefined> {
  const body = await readBody(request, maxBytes);
  return body === undefined ? undefined : (await checked(StopBody, body, "The body")).messageId;
}

export const toJson = (value: unknown): string => JSON.stringify(value ?? null, replacer);

export const json = (value: unknown): Response =>
  new Response(toJson(value), { headers: { ...HEADERS, "content-type": "application/json" } });

export const notAllowed = (allow: string): Response =>
  refusal(405, "METHOD_NOT_ALLOWED", `This path takes ${allow}.`, { allow });

/** The request's own faults are told to its sender. The server's are thrown, for the application to log. */
export function refusalFor(error: unknown): Response {
  if (!(error instanceof TroupeError)) throw error;
  const [status] = STATUSES.find(([, codes]) => codes.test(error.code)) ?? [];
  if (status) return refusal(status, error.code, error.message, HEADERS);
  if (!UNAVAILABLE.test(error.code)) throw error;
  return refusal(503, error.code, "The chat is not available now. Try again.", { ...HEADERS, "retry-after": "1" });
}

/** A reader that leaves ends `events` through its signal. The reply itself goes on. */
export function eventStream(
  events: (signal: AbortSignal) => AsyncGenerator<object | "[DONE]", void, void>,
  headers: Record<string, string> = {},
): Response {
  const leaving = new AbortController();
  const source = events(leaving.signal);
  const body = new ReadableStream<Uint8Array>({
    async pull(stream) {
      const write = (text: string) => leaving.signal.aborted || stream.enqueue(Buffer.from(`${text}\n\n`));
      const keepAlive = setInterval(() => write(": waiting"), KEEP_ALIVE_MS).unref();
      const { done, value } = await source.next().finally(() => clearInterval(keepAlive));
      if (done) stream.close();
      else write(`data: ${typeof value === "string" ? value : toJson(value)}`);
    },
    cancel() {
      leaving.abort();
      source.return(undefined).catch(() => undefined);
    },
  });
  const streaming = { "content-type": "text/event-stream", "x-accel-buffering": "no" };
  return new Response(body, { headers: { ...HEADERS, ...streaming, ...headers } });
}
