import { AsyncResource } from "node:async_hooks";
import { digest, isPlain, messageOf, quote, service, TroupeError } from "#core";
import { type CredentialResolver, credentials } from "#models";
import { reveal } from "../secrets.ts";
import {
  type Call,
  type CallOptions,
  type Connection,
  type Endpoint,
  IDLE_MS,
  MAX_TIMER_MS,
  type McpServer,
  type McpTool,
  type Progress,
  type Reply,
  SessionLost,
  type Task,
  ToolFailure,
} from "./connection.ts";
import { connectPlain } from "./plain.ts";
import { type McpResult, readResult } from "./results.ts";

const DEFAULT_TIMEOUT_MS = 30_000;

/** The value with `change` applied to its texts, at any depth. */
function withTexts<T>(value: T, change: (text: string) => string): T {
  if (typeof value === "string") return change(value) as T;
  if (Array.isArray(value)) return value.map((item: unknown) => withTexts(item, change)) as T;
  if (!isPlain(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([name, field]) => [change(name), withTexts(field, change)]),
  ) as T;
}

/** Whether this node connects to MCP servers. A run says the same with its option `mcp`. */
export const mcpAllowed = service<boolean>({ name: "troupe.mcp.allowed", create: () => true });

interface Shared {
  connection: Promise<Connection>;
  users: number;
  idle?: NodeJS.Timeout;
}

async function connect(endpoint: Endpoint, closing: AbortSignal): Promise<Connection> {
  const { dialect = "standard", url } = endpoint;
  if (dialect === "plain") return connectPlain(endpoint);
  try {
    return await (await import("./standard.ts")).connectStandard(endpoint, closing);
  } catch (error) {
    if (dialect === "standard" || url === undefined || /timed out/.test(messageOf(error))) throw error;
    const plain = connectPlain(endpoint);
    // If it speaks neither, the first fault says more.
    await plain.list(closing).catch(() => Promise.reject(error as Error));
    return plain;
  }
}

/** A node's connections to MCP servers, which all its runs share. Use it inside a step. */
export class McpClients {
  readonly #shared = new Map<string, Shared>();
  readonly #closing = new AbortController();

  constructor(
    private readonly resolve: CredentialResolver,
    private readonly allowed: boolean,
  ) {}

  list(server: McpServer, signal?: AbortSignal): Promise<McpTool[]> {
    return this.#using(server, (connection) => connection.list(signal));
  }

  call(server: McpServer, call: Call, { signal, onProgress }: CallOptions): Promise<Reply<McpResult>> {
    return this.#using(server, async (connection, redact) => {
      const clean = <T>(value: T) => withTexts(value, (text) => redact(text).toWellFormed());
      const report = ({ progress, total, message }: Progress) => onProgress(clean({ progress, total, message }));
      // Reports arrive in the connection's context, and belong to the caller's step.
      const reply = await connection.call(call, { signal, onProgress: AsyncResource.bind(report) });
      if ("result" in reply) return { result: readResult(reply.result, clean) };
      return { unfinished: { ...reply.unfinished, questions: clean(reply.unfinished.questions) } };
    });
  }

  cancel(server: McpServer, call: Call & { task: Task }): Promise<void> {
    return this.#using(server, async (connection) => connection.cancel?.(call, this.#closing.signal));
  }

  async #using<T>(
    server: McpServer,
    work: (connection: Connection, redact: (text: string) => string) => Promise<T>,
  ): Promise<T> {
    const who = `The MCP server ${quote(server.name)}`;
    if (!this.allowed) throw new TroupeError("TOOL_FAILED", `${who} is not used: this node has --no-mcp.`);
    const { values, redact } = await reveal(server.command === undefined ? server.headers : server.env, this.resolve);
    const endpoint = { ...server, values, timeoutMs: Math.min(server.timeoutMs ?? DEFAULT_TIMEOUT_MS, MAX_TIMER_MS) };
    const attempt = () => this.#borrow(endpoint, (connection) => work(connection, redact));
    try {
      return await attempt().catch((error: unknown) =>
        error instanceof SessionLost ? attempt() : Promise.reject(error as Error),
      );
    } catch (error) {
      const problem = `${who}: ${redact(messageOf(error))}`;
      throw error instanceof ToolFailure ? new ToolFailure(problem) : new TroupeError("TOOL_FAILED", problem);
    }
  }

  async #borrow<T>(endpoint: Endpoint, work: (connection: Connection) => Promise<T>): Promise<T> {
    this.#closing.signal.throwIfAborted();
    const { name, command, args, cwd, url, dialect, values, timeoutMs } = endpoint;
    const id = digest(JSON.stringify([name, command, args, cwd, url, dialect, values, timeoutMs]));
    const shared = this.#shared.get(id) ?? { connection: connect(endpoint, this.#closing.signal), users: 0 };
    this.#shared.set(id, shared);
    clearTimeout(shared.idle);
    shared.users++;
    let connection: Connection | undefined;
    try {
      connection = await shared.connection;
      if (!connection.alive) throw new SessionLost("its connection has closed");
      return await work(connection);
    } finally {
      const usable = connection?.alive;
      if (!usable && this.#shared.get(id) === shared) this.#shared.delete(id);
      // Calls that are still under way end first.
      if (--shared.users === 0)
        shared.idle = setTimeout(() => void this.#drop(id, shared), usable ? IDLE_MS : 0).unref();
    }
  }

  async #drop(id: string, shared: Shared): Promise<void> {
    clearTimeout(shared.idle);
    if (this.#shared.get(id) === shared) this.#shared.delete(id);
    // Whoever needed the connection has been told if it failed.
    await shared.connection.then((connection) => connection.close()).catch(() => undefined);
  }

  async close(): Promise<void> {
    this.#closing.abort(new TroupeError("CLOSED", "The node is closing."));
    await Promise.all([...this.#shared].map(([id, shared]) => this.#drop(id, shared)));
  }
}

export const mcpClients = service<McpClients>({
  name: "troupe.mcp",
  create: (services) => new McpClients(services.get(credentials), services.get(mcpAllowed)),
  close: (clients) => clients.close(),
});
