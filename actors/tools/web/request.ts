import type { LookupAddress } from "node:dns";
import type { ClientRequest, IncomingMessage, RequestOptions } from "node:http";
import type { Readable } from "node:stream";
import { looksGenerated, messageOf, TroupeError } from "#core";
import { charsetOf, decodeText, readAtMost } from "#io";

export interface WebRequest {
  method?: string;
  headers?: Record<string, string>;
  body?: string;
  signal?: AbortSignal;
  /** For all of it, redirects included. Default: 30 s. */
  timeoutMs?: number;
  connectMs?: number;
  headersMs?: number;
  /**
   * Gives the only addresses that may be connected to for a URL, or throws. Without it, redirects are followed only
   * within the first origin, so that the headers' secrets stay there.
   */
  vet?(url: URL): Promise<LookupAddress[]>;
  /** The request holds no secret, so it may follow a redirect to another origin. */
  anyOrigin?: boolean;
}

export interface WebResponse {
  status: number;
  contentType: string;
  text: string;
}

const MAX_BODY_MIB = 5;
const MAX_REDIRECTS = 10;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);

/** Without what may be a secret: the query, a password, and a long random part of the path, as a webhook's has. */
export const shownUrl = ({ origin, pathname }: URL): string =>
  origin + pathname.replace(/[^/]{20,}/g, (part) => (looksGenerated(part) ? "..." : part));

export function parseUrl(text: string, base?: URL): URL {
  const url = URL.canParse(text.trim(), base?.href) ? new URL(text.trim(), base) : undefined;
  if (url?.protocol === "http:" || url?.protocol === "https:") return url;
  throw new TroupeError("INVALID_INPUT", `${text.split("?", 1)[0]?.slice(0, 200)} is not an http or https URL.`);
}

function limit(request: ClientRequest, ms: number | undefined, what: string): () => void {
  if (ms === undefined) return () => undefined;
  const timer = setTimeout(() => request.destroy(new Error(`${what} within ${ms} ms`)), ms);
  const clear = () => clearTimeout(timer);
  request.once("close", clear);
  return clear;
}

const pinnedTo = (addresses: LookupAddress[]): RequestOptions => ({
  // A pooled connection may have been made under other rules.
  agent: false,
  lookup: (_host, { all }, give) =>
    process.nextTick(() =>
      all ? give(null, addresses) : give(null, addresses[0]?.address ?? "", addresses[0]?.family),
    ),
});

async function exchange(url: URL, options: WebRequest, signal: AbortSignal): Promise<IncomingMessage> {
  const { method = "GET", body, headers, connectMs, headersMs } = options;
  const { request: send } = url.protocol === "https:" ? await import("node:https") : await import("node:http");
  return new Promise((resolve, reject) => {
    // A resolver cannot be aborted.
    const giveUp = () => reject(signal.reason as Error);
    signal.addEventListener("abort", giveUp);
    const connect = (addresses: LookupAddress[] | undefined) => {
      signal.removeEventListener("abort", giveUp);
      signal.throwIfAborted();
      const all = { "user-agent": "troupe", "accept-encoding": "gzip, br", ...headers };
      const request = send(url, { method, headers: all, signal, ...(addresses && pinnedTo(addresses)) }, resolve);
      const connected = limit(request, connectMs, "no connection");
      request.once("socket", (socket) => (socket.connecting ? socket.once("connect", connected) : connected()));
      request.once("response", limit(request, headersMs, "no reply"));
      request.on("error", reject).end(body);
    };
    Promise.resolve(options.vet?.(url)).then(connect).catch(reject);
  });
}

async function inflated(response: IncomingMessage): Promise<Readable> {
  const encoding = response.headers["content-encoding"]?.toLowerCase() ?? "";
  if (!["gzip", "deflate", "br"].includes(encoding) || response.statusCode === 204) return response;
  const [zlib, { pipeline }] = await Promise.all([import("node:zlib"), import("node:stream")]);
  // The pipeline hands any error on to the stream that is read.
  return pipeline(response, encoding === "br" ? zlib.createBrotliDecompress() : zlib.createUnzip(), () => undefined);
}

/** HTML and XML may declare their charset in their first kilobyte. */
const OWN_CHARSET = /<(?:meta\s[^>]*?charset|\?xml\s[^>]*?encoding)\s*=\s*["']?(?!utf-?16)([\w-]+)/i;

/** In the charset that it or its type declares, or else as UTF-8. Throws a `NotTextError`. */
export function decodeBody(bytes: Buffer, contentType: string): string {
  const own = /html|xml/i.test(contentType) ? OWN_CHARSET.exec(bytes.toString("latin1", 0, 1024))?.[1] : undefined;
  return decodeText(bytes, contentType ? `The reply (${contentType})` : "The reply", charsetOf(contentType) ?? own);
}

type Reader<T> = (response: IncomingMessage, body: AsyncIterable<Buffer>) => Promise<T>;

async function readText(response: IncomingMessage, body: AsyncIterable<Buffer>): Promise<WebResponse> {
  const bytes = await readAtMost(
    body,
    MAX_BODY_MIB * 2 ** 20,
    () => new Error(`the reply is over ${MAX_BODY_MIB} MiB`),
  );
  const contentType = response.headers["content-type"] ?? "";
  const status = response.statusCode ?? 0;
  try {
    return { status, contentType, text: decodeBody(bytes, contentType) };
  } catch (error) {
    // The status of a failure says more than its body could.
    if (status < 400) throw error;
    return { status, contentType, text: messageOf(error) };
  }
}

async function follow<T>(first: URL, given: WebRequest, signal: AbortSignal, read: Reader<T>): Promise<T> {
  let [url, options] = [first, given];
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const response = await exchange(url, options, signal);
    const { statusCode = 0, headers } = response;
    if (!REDIRECTS.has(statusCode) || headers.location === undefined)
      return read(response, await inflated(response)).finally(() => response.complete || response.destroy());
    response.destroy();
    url = parseUrl(headers.location, url);
    if (!options.vet && !options.anyOrigin && url.origin !== first.origin)
      throw new Error(`it redirects to another origin, ${url.origin}`);
    if (statusCode < 307) options = { ...options, method: "GET", body: undefined };
  }
  throw new Error(`it redirects more than ${MAX_REDIRECTS} times`);
}

/** One HTTP exchange, bounded in time and size. Any status is a result. */
export const webRequest = (url: URL, options: WebRequest): Promise<WebResponse> => webExchange(url, options, readText);

/** The same, with the caller's own way to read the body and to bound it. */
export async function webExchange<T>(url: URL, options: WebRequest, read: Reader<T>): Promise<T> {
  const { timeoutMs = 30_000 } = options;
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(new Error(`it took more than ${timeoutMs} ms`)), timeoutMs);
  const signal = AbortSignal.any([deadline.signal, ...(options.signal ? [options.signal] : [])]);
  try {
    return await follow(url, options, signal, read);
  } catch (thrown) {
    const cause: unknown = signal.aborted ? signal.reason : thrown;
    if (cause instanceof TroupeError) throw cause;
    // Where every address of a host refuses, the error has a code and no message.
    const reason = messageOf(cause) || (cause as NodeJS.ErrnoException).code;
    throw new TroupeError("TOOL_FAILED", `The request to ${shownUrl(url)} failed: ${reason}.`, { cause });
  } finally {
    clearTimeout(timer);
  }
}

/** The body of a 2xx response. Any other is an error, with the server's own words. */
export function bodyOf(url: URL, { status, text }: WebResponse, redact: (text: string) => string): string {
  if (status >= 200 && status < 300) return redact(text);
  const problem = `${shownUrl(url)} answered ${status}: ${redact(text).trim().slice(0, 2000)}`;
  throw Object.assign(new TroupeError("TOOL_FAILED", problem), { status });
}
