import { once } from "node:events";
import { createServer, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { finished } from "node:stream";
import { getRequestListener, type HttpBindings } from "@hono/node-server";
import { refusal } from "#actors";
import { type HttpRoute, type Logger, messageOf, quote, TroupeError } from "#core";
import { checkOrigins, handleIfAllowed, isListed } from "./origins.ts";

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

/**
 * The body is read only when the route asks, and the rest is dropped after the answer. The adapter's own body reads
 * ahead and then stalls, which would cost a refused sender its connection.
 */
function bodyOf({ incoming, outgoing }: HttpBindings): RequestInit {
  if (incoming.method === "GET" || incoming.method === "HEAD") return {};
  const chunks = incoming.iterator({ destroyOnReturn: false });
  outgoing.on("finish", () => {
    const timer = setTimeout(() => incoming.destroy(), DISCARD_MS).unref();
    finished(incoming, () => clearTimeout(timer));
    void chunks.return?.().then(() => incoming.resume());
  });
  return { body: chunks, duplex: "half" };
}

/**
 * The adapter takes a body that fails early for a whole one, and never cancels a body whose reader left before the
 * answer. Here the first cuts the connection, and the second ends the stream.
 */
function tiedTo(outgoing: ServerResponse, response: Response): Response {
  const reader = (response.body as ReadableStream<Uint8Array> | null)?.getReader();
  if (!reader) return response;
  finished(outgoing, () => void reader.cancel().catch(() => undefined));
  const pull = (body: ReadableStreamDefaultController<Uint8Array>) =>
    reader.read().then(
      ({ done, value }) => (done ? body.close() : body.enqueue(value)),
      () => void outgoing.destroy(),
    );
  return new Response(new ReadableStream({ pull }), response);
}

const isEventStream = ({ headers }: Response) => headers.get("content-type")?.startsWith("text/event-stream") ?? false;

/**
 * A node's HTTP server: a table of routes, by path and method. `/a/*` is any path below `/a`, and `*` any method. It is
 * no Hono app, since routes come and go, and a `:` in a path stands for itself.
 */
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
    const listener = getRequestListener((request, node) => this.#serve(request, node as HttpBindings), {
      overrideGlobalObjects: false,
      autoCleanupIncoming: false,
      // HTTP/1.0 needs no Host header.
      hostname: "localhost",
      errorHandler: (error) => refusal(400, "INVALID_ARGUMENT", `The request cannot be read: ${messageOf(error)}.`),
    });
    server.on("request", (incoming, outgoing) => void listener(incoming, outgoing));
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

  async #serve(given: Request, node: HttpBindings): Promise<Response> {
    const { incoming, outgoing } = node;
    try {
      const response = await this.#answer(given, bodyOf(node));
      if (isEventStream(response)) {
        this.#eventStreams.add(outgoing);
        finished(outgoing, () => this.#eventStreams.delete(outgoing));
      }
      return tiedTo(outgoing, response);
    } catch (error) {
      if (!incoming.errored) this.logger().error(`An HTTP route failed: ${messageOf(error)}`);
      return refusal(500, "UNEXPECTED", "The request failed. The node's log says why.");
    } finally {
      if (!this.server.listening) outgoing.setHeader("connection", "close");
    }
  }

  async #answer({ url, method, headers }: Request, body: RequestInit): Promise<Response> {
    const { pathname: path, search } = new URL(url);
    const methods = this.#routes.get(path) ?? this.#routes.get(`/${path.split("/")[1]}/*`);
    const routeFor = (name: string) => methods?.get(name) ?? methods?.get("*");
    // A browser's preflight is about the route of the method that it names.
    const wanted = method === "OPTIONS" && headers.get("access-control-request-method");
    const asked = wanted && routeFor(wanted);
    const route = asked && isListed(asked, headers) ? asked : routeFor(method);
    // The adapter's request only looks like one, and neither `fetch` nor `new Request` takes it.
    if (route)
      return handleIfAllowed(route, new Request(this.address.url + path + search, { method, headers, ...body }));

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
