import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport, StreamableHTTPError } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ResultSchema } from "@modelcontextprotocol/sdk/types.js";
import { messageOf } from "#core";
import { type Connection, type Endpoint, SessionLost } from "./connection.ts";
import { exactFetch } from "./exact.ts";
import { ProgramTransport } from "./stdio.ts";

/** Windows has no process groups, and there Node itself ends its children with it. */
const StdioTransport = process.platform === "win32" ? StdioClientTransport : ProgramTransport;

const KEPT_OF_STDERR = 1000;
const CLOSE_TIMEOUT_MS = 1000;

/** The specification says 404 for a session that is gone, and many servers say 400. */
const losesSession = (error: unknown) => error instanceof StreamableHTTPError && [400, 404].includes(error.code ?? 0);

/** `closing` ends a handshake that is still under way. */
export async function connectStandard(endpoint: Endpoint, closing: AbortSignal): Promise<Connection> {
  const { command, args = [], cwd, url = "", values, timeoutMs: timeout } = endpoint;
  const transport =
    command === undefined
      ? new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: values }, fetch: exactFetch })
      : new StdioTransport({ command, args: [...args], cwd, env: values, stderr: "pipe" });
  const http = transport instanceof StreamableHTTPClientTransport ? transport : undefined;
  let stderr = "";
  if (transport instanceof StdioTransport)
    transport.stderr?.on("data", (chunk: Buffer) => (stderr = (stderr + chunk.toString()).slice(-KEPT_OF_STDERR)));

  const client = new Client({ name: "troupe", version: "1" });
  let alive = true;
  client.onclose = () => (alive = false);

  /** The SDK keeps listening to a signal after its request, and would then cancel one that has ended. */
  async function send<T>(
    signal: AbortSignal | undefined,
    work: (options: { signal: AbortSignal; timeout: number }) => Promise<T>,
  ) {
    const own = new AbortController();
    const abort = () => own.abort(signal?.reason);
    // Node warns of a leak when many calls listen to one signal.
    const shared = signal && AbortSignal.any([signal]);
    signal?.throwIfAborted();
    shared?.addEventListener("abort", abort);
    try {
      return await work({ signal: own.signal, timeout });
    } catch (cause) {
      if (http?.sessionId !== undefined && losesSession(cause)) {
        alive = false;
        throw new SessionLost(messageOf(cause));
      }
      const status = cause instanceof StreamableHTTPError ? `status ${cause.code}` : undefined;
      const detail = (cause as Error).cause ?? status ?? (alive ? "" : stderr.trim());
      throw new Error(messageOf(cause) + (detail ? ` (${messageOf(detail)})` : ""), { cause });
    } finally {
      shared?.removeEventListener("abort", abort);
    }
  }

  await send(closing, (options) => client.connect(transport, options)).catch(async (error: unknown) => {
    await client.close();
    throw error;
  });
  const request = (method: string, params: Record<string, unknown>, signal: AbortSignal | undefined) =>
    send(signal, (options) => client.request({ method, params }, ResultSchema, options));
  return {
    get alive() {
      return alive;
    },
    list: (cursor, signal) => request("tools/list", { cursor }, signal),
    call: (name, input, signal) => request("tools/call", { name, arguments: input }, signal),
    async close() {
      const timer = setTimeout(() => void client.close(), CLOSE_TIMEOUT_MS);
      // A server that cannot be told will forget the session by itself.
      if (alive) await http?.terminateSession().catch(() => undefined);
      clearTimeout(timer);
      await client.close();
    },
  };
}
