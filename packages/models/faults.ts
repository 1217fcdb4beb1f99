import { type ErrorCode, isObject, messageOf } from "#core";
import { fieldsOf, parseJson } from "./json.ts";

const MAX_QUOTED = 1000;
const TRANSIENT = new Set<string>(["MODEL_RATE_LIMITED", "MODEL_UNAVAILABLE"] satisfies ErrorCode[]);
const OVERFLOW =
  /context[ _](length|window|size|limit)|(prompt|input) is too long|maximum (prompt|model) length|too large for model|input token count|request_too_large/i;
const NO_SUCH_MODEL = /model_not_found|(invalid|unknown)[ _]model|model\b.{0,200}(not found|does not exist)/i;
const BAD_KEY = /api[ _]key[ _](not valid|invalid|expired)|valid api key/i;
const NO_CREDIT = /insufficient_quota|credit balance/i;
const FILTERED = /content_filter|content_policy/i;
/** Gemini's `"retryDelay": "34s"`, OpenAI's "try again in 1m2.5s" and Azure's "retry after 6 seconds". */
const WAIT =
  /(?:"retryDelay": ?"|(?:try again|retry) (?:in|after) )((?:\d+(?:\.\d+)? ?(?:ms|milli|h|m|s)[a-z]*){1,3})/i;
const UNIT_MS: Record<string, number> = { ms: 1, milli: 1, s: 1000, m: 60_000, h: 3_600_000 };

/** Why an attempt failed. Its message completes a sentence that begins with the model's name. */
export class Fault extends Error {
  constructor(
    readonly code: ErrorCode | (string & {}),
    message: string,
    readonly details: { status?: number; retryAfterMs?: number } = {},
  ) {
    super(message);
  }

  get isTransient(): boolean {
    return TRANSIENT.has(this.code);
  }
}

/** The words of an error's body, in any of the shapes that providers use. */
export function wordsOf(body: unknown): string {
  if (typeof body === "string") return body;
  if (Array.isArray(body)) return body.map(wordsOf).join("; ");
  const { error, message, detail } = fieldsOf(body);
  const inner = (isObject(error) ? error : message) ?? error ?? detail ?? undefined;
  return inner === undefined ? (JSON.stringify(body) ?? "") : wordsOf(inner);
}

function retryAfterMs(headers: unknown): number | undefined {
  const read = (name: string): unknown => (headers instanceof Headers ? headers.get(name) : fieldsOf(headers)[name]);
  const [exact, after] = [read("retry-after-ms"), read("retry-after")];
  let ms = NaN;
  if (typeof exact === "string") ms = Number(exact);
  else if (typeof after === "string")
    ms = /^[\d.]+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now();
  return Number.isFinite(ms) ? Math.max(0, ms) : undefined;
}

function waitIn(body: string): number | undefined {
  const amounts = WAIT.exec(body)?.[1]
    ?.toLowerCase()
    .matchAll(/([\d.]+) ?(ms|milli|h|m|s)/g);
  return amounts && [...amounts].reduce((ms, [, amount, unit = ""]) => ms + Number(amount) * (UNIT_MS[unit] ?? 0), 0);
}

function causeOf(status: number, body: string): [ErrorCode, string] {
  if (status === 402 || NO_CREDIT.test(body)) return ["MODEL_REJECTED", "is out of credit or quota"];
  if (status === 429) return ["MODEL_RATE_LIMITED", "is over its rate limit"];
  if (status === 401 || status === 403 || BAD_KEY.test(body)) return ["MODEL_UNAUTHORIZED", "did not accept the key"];
  if (status === 413 || OVERFLOW.test(body)) return ["CONTEXT_OVERFLOW", "was sent more than its context window holds"];
  if (status === 408 || status === 409 || (status >= 500 && status !== 501))
    return ["MODEL_UNAVAILABLE", "is unavailable"];
  if (status === 404 || NO_SUCH_MODEL.test(body)) return ["UNKNOWN_MODEL", "is unknown to its server"];
  return FILTERED.test(body) ? ["MODEL_REFUSED", "refused to answer"] : ["MODEL_REJECTED", "rejected the request"];
}

export function httpFault(status: number, body: string, headers?: unknown): Fault {
  const start = body.slice(0, 10 * MAX_QUOTED);
  const [code, cause] = causeOf(status, start);
  const parsed = parseJson(body);
  const words = wordsOf(parsed ?? body).trim() || "no reason given";
  // OpenAI names the setting beside its words, which may not.
  const { param } = fieldsOf(fieldsOf(parsed).error);
  const setting = typeof param === "string" && !words.includes(param) ? `, for ${param}` : "";
  const waits = [retryAfterMs(headers), status === 429 ? waitIn(start) : undefined].filter((ms) => ms !== undefined);
  const details = { status, retryAfterMs: waits.length > 0 ? Math.max(...waits) : undefined };
  return new Fault(code, `${cause} (HTTP ${status}${setting}): ${words}`, details);
}

/** Cuts a message only once secrets are out of it, since half a key would not be recognised. */
export const shortened = (text: string): string => (text.length > MAX_QUOTED ? `${text.slice(0, MAX_QUOTED)}…` : text);

/** An error that came inside a reply whose status was 200. */
export function reportedFault(body: unknown): Fault {
  const text = (JSON.stringify(body) ?? "").slice(0, 10 * MAX_QUOTED);
  // Gemini and OpenRouter give the status that the error would have had as its code.
  const given = /"code":([45]\d\d)\b/.exec(text)?.[1];
  const status = Number(given ?? (/rate_limit/.test(text) ? 429 : /invalid_|context_length/.test(text) ? 400 : 500));
  const [code, cause] = causeOf(status, text);
  return new Fault(code, `${cause}: ${wordsOf(body)}`, { retryAfterMs: status === 429 ? waitIn(text) : undefined });
}

export const cutShort = (reason = "the stream ended early"): Fault =>
  new Fault("MODEL_UNAVAILABLE", `was cut off before its reply was complete: ${reason}`);

export const unknownForm = (place = "its top"): Fault =>
  new Fault("MODEL_FAILED", `sent a reply in an unknown form, at ${place}. Check the server's address.`);

export const stalled = (stallMs: number): Fault =>
  new Fault("MODEL_UNAVAILABLE", `stalled: it sent nothing for ${stallMs} ms`);

/** The innermost cause: `fetch` itself says only that it failed. */
export function reasonOf(thrown: unknown): string {
  if (thrown instanceof AggregateError) return reasonOf(thrown.errors[0]);
  return thrown instanceof Error && thrown.cause ? reasonOf(thrown.cause) : messageOf(thrown);
}

/** Whatever a provider threw. */
export function toFault(thrown: unknown): Fault {
  if (thrown instanceof Fault) return thrown;
  const { status, headers, code, name, cause } = fieldsOf(thrown);
  if (cause instanceof Fault) return cause;
  if (typeof status === "number") return httpFault(status, messageOf(thrown), headers);
  return new Fault(
    name === "TroupeError" && typeof code === "string" ? code : "MODEL_FAILED",
    `failed: ${messageOf(thrown)}`,
  );
}
