import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { refusal } from "#actors";
import { type HttpRoute, type Logger, messageOf, quote, TroupeError } from "#core";
import { answerPreflight, checkOrigins, handleIfAllowed } from "./origins.ts";

export interface HttpAddress {
  host: string;
  port: number;
  /** Such as `http://127.0.0.1:8080`. */
  url: string;
}

const LOOPBACK = "127.0.0.1";
/** How long the rest of a refused body is read and dropped, so that its sender gets to see the answer. */
const DISCARD_MS = 5000;

function parseAddress(address: string | number): { host: string; port: number } {
  const [, bracketed, named, port] = /^(?:(?:\[([^\]]+)\]|([^:/\s]*)):)?(\d{1,5})$/.exec(String(address)) ?? [];
  if (Number(port) <= 65_535) return { host: bracketed ?? (named || LOOPBACK), port: Number(port) };
  throw new TroupeError("INVALID_ARGUMENT", `http must be PORT or HOST:PORT, not ${quote(String(address))}.`);
}

/** Reads nothing until the route does. */
function toRequest({ method, headersDistinct }: IncomingMessage, url: URL, chunks: AsyncIterator<Buffer>): Request {
  const headers = Object.entries(headersDistinct).flatMap(([name, all = []]) => all.map((value) => [name, value]));
  if (method === "GET" || method === "HEAD") return new Request(url, { method, headers });
  const pull = async (body: ReadableStreamDefaultController<Buffer>) => {
    const next = await chunks.next();
    if (next.done) body.close();
    else body.enqueue(next.value);
  };
  return new Request(url, {
    method,
    headers,
    body: new ReadableStream({ pull }, { highWaterMark: 0 }),
    duplex: "half",
  });
}

const isEventStream = ({ headers }: Response) => headers.get("content-type")?.startsWith("text/event-stream") ?? false;

/** A node's HTTP server: a table of routes, by path and method. `/a/*` is any path below `/a`, and `*` any method. */
export class HttpServer {
  /** While routes may still come or have gone, an unknown path gets 503, so that its sender tries again. */
  ready = false;
  readonly address: HttpAddress;
  readonly #routes = new Map<string, Map<string, HttpRoute>>();
  /** They never end by themselves, and their readers connect again. */
  readonly #eventStreams = new Set<ServerResponse>();

  static async listen(address: string | number, logger: () => Logger): Promise<HttpServer> {
    const { host, port } = parseAddress(address);
    const server = createServer().listen(port, host);
    await once(server, "listening").catch((cause: unknown) => {
      throw new TroupeError("ADDRESS_UNAVAILABLE", `Cannot serve HTTP on ${address}: ${messageOf(cause)}.`, { cause });
    });
    return new HttpServer(server, logger);
  }

  private constructor(
    private readonly server: Server,
    private readonly logger: () => Logger,
  ) {
    const { address: host, port, family } = server.address() as AddressInfo;
    this.address = { host, port, url: `http://${family === "IPv6" ? `[${host}]` : host}:${port}` };
    server.on("error", (error) => logger().error(`The HTTP server failed: ${error.message}`));
    // What is left to fail here is the connection, and then there is nobody to tell.
    server.on("request", (incoming, outgoing) => void this.#serve(incoming, outgoing).catch(() => outgoing.destroy()));
  }

  /** Serves the route until `signal` aborts. */
  add(route: HttpRoute, signal: AbortSignal): void {
    checkOrigins(route);
    if (signal.aborted) return;
    const [{ pathname }, method] = [new URL(this.address.url + route.path), route.method.toUpperCase()];
    const methods = this.#routes.get(pathname) ?? new Map<string, HttpRoute>();
    if (methods.has(method)) {
      throw new TroupeError("INVALID_ARGUMENT", `This node serves ${method} ${route.path} already. Use another path.`);
    }
    this.#routes.set(pathname, methods.set(method, route));
    signal.addEventListener("abort", () => methods.delete(method));
  }

  async #serve(incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    const chunks = incoming[Symbol.asyncIterator]() as AsyncIterator<Buffer>;
    const response = await this.#answer(incoming, chunks).catch((error: unknown) => {
      if (incoming.errored) throw error;
      this.logger().error(`An HTTP route failed: ${messageOf(error)}`);
      return refusal(500, "UNEXPECTED", "The request failed. The node's log says why.");
    });
    if (!this.server.listening) outgoing.setHeader("connection", "close");
    outgoing.writeHead(response.status, [...response.headers].flat());
    if (isEventStream(response)) {
      this.#eventStreams.add(outgoing);
      outgoing.on("close", () => this.#eventStreams.delete(outgoing));
    }
    await pipeline(response.body ? Readable.fromWeb(response.body) : [], outgoing);

    const timer = setTimeout(() => incoming.destroy(), DISCARD_MS).unref();
    while (!(await chunks.next()).done);
    clearTimeout(timer);
  }

  async #answer(incoming: IncomingMessage, chunks: AsyncIterator<Buffer>): Promise<Response> {
    const { method = "", url: target = "" } = incoming;
    if (!target.startsWith("/")) return refusal(400, "INVALID_ARGUMENT", "The request must name a path.");
    const url = new URL(this.address.url + target);
    const methods = this.#routes.get(url.pathname) ?? this.#routes.get(`/${url.pathname.split("/")[1]}/*`);
    const route = methods?.get(method) ?? methods?.get("*");
    const wanted = method === "OPTIONS" && incoming.headers["access-control-request-method"];
    const asked = wanted && (methods?.get(wanted) ?? methods?.get("*"));
    const preflight = asked && answerPreflight(asked, toRequest(incoming, url, chunks));
    if (preflight) return preflight;
    if (route) return handleIfAllowed(route, toRequest(incoming, url, chunks));

    const allow = [...(methods?.keys() ?? [])].join(", ");
    if (allow) return refusal(405, "METHOD_NOT_ALLOWED", `This path takes ${allow}.`, { allow });
    if (this.ready) return refusal(404, "NOT_FOUND", "Nothing is served at this path.");
    return refusal(503, "NOT_READY", "This node is starting or stopping.", { "retry-after": "1" });
  }

  /** Takes no more connections, and gives requests under way `graceMs` to be answered. */
  async close(graceMs: number): Promise<void> {
    this.ready = false;
    for (const stream of this.#eventStreams) stream.destroy();
    const timer = setTimeout(() => this.server.closeAllConnections(), Math.min(graceMs, 2 ** 31 - 1));
    await new Promise((resolve) => this.server.close(resolve));
    clearTimeout(timer);
  }
}
