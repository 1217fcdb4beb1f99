import { randomUUID } from "node:crypto";
import {
  Client,
  ProtocolError,
  type RequestOptions,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  StreamableHTTPClientTransport,
  type VersionNegotiationOptions,
} from "@modelcontextprotocol/client";
import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import { isPlain, messageOf, type Schema } from "#core";
import { type Endpoint, type Session, SessionLost } from "./connection.ts";
import { exactFetch } from "./exact.ts";
import { ProgramTransport } from "./stdio.ts";

const CLOSE_TIMEOUT_MS = 1000;
/** Some older programs never answer the request by which a client learns their revision. */
const PROGRAM_PROBE_MS = 10_000;

type Fields = Record<string, unknown>;

/** The SDK's own schemas refuse a whole result for one odd field. */
const ANY_RESULT: Schema<Fields> = {
  "~standard": { version: 1, vendor: "troupe", validate: (value) => ({ value: isPlain(value) ? value : {} }) },
};

/** The error with which the server answered a request, if it did. */
export const refusalIn = (error: unknown): ProtocolError | undefined =>
  error instanceof Error && error.cause instanceof ProtocolError ? error.cause : undefined;

/** The SDK's client, on one process or one HTTP session. */
export class Link {
  readonly id = randomUUID();
  readonly client: Client;
  readonly tasks = new TasksClientExtension();
  alive = true;
  readonly #transport: ProgramTransport | StreamableHTTPClientTransport;

  private constructor(
    readonly endpoint: Endpoint,
    versionNegotiation: VersionNegotiationOptions,
    session?: Session,
  ) {
    const { command, args = [], cwd, url = "", values } = endpoint;
    this.#transport =
      command === undefined
        ? new StreamableHTTPClientTransport(new URL(url), {
            requestInit: { headers: values },
            fetch: exactFetch,
            sessionId: session?.id,
            protocolVersion: session?.protocolVersion,
          })
        : new ProgramTransport({ command, args: [...args], cwd, env: values });
    const capabilities = { elicitation: { form: {}, url: {} } };
    this.client = new Client(
      { name: "troupe", version: "1" },
      { capabilities, versionNegotiation, extensions: [this.tasks] },
    );
    this.client.onclose = () => (this.alive = false);
  }

  /** Connects in the newest revision that the server speaks. `closing` ends a handshake that is still under way. */
  static async open(endpoint: Endpoint, closing: AbortSignal): Promise<Link> {
    const { command, timeoutMs } = endpoint;
    const probe = command === undefined ? {} : { timeoutMs: Math.min(timeoutMs, PROGRAM_PROBE_MS) };
    try {
      return await new Link(endpoint, { mode: "auto", probe }).#connect(closing);
    } catch (error) {
      const { cause } = error as Error;
      const isSilent = cause instanceof SdkError && cause.code === SdkErrorCode.RequestTimeout;
      if (isSilent && command === undefined) throw error;
      // A new program that starts slowly misses the probe, and refuses the older handshake. An old one may crash on it.
      return new Link(endpoint, { mode: refusalIn(error) ? "auto" : "legacy" }).#connect(closing);
    }
  }

  /** Begins a session of an older revision, or takes one up again. */
  static openSession(endpoint: Endpoint, signal: AbortSignal, session?: Session): Promise<Link> {
    return new Link(endpoint, { mode: "legacy" }, session).#connect(signal);
  }

  async #connect(signal: AbortSignal): Promise<this> {
    signal.throwIfAborted();
    // The SDK's probe takes no signal.
    const stop = () => void this.#transport.close();
    signal.addEventListener("abort", stop);
    try {
      await this.send({ signal }, (options) => this.client.connect(this.#transport, options));
      return this;
    } catch (error) {
      await this.#transport.close();
      throw error;
    } finally {
      signal.removeEventListener("abort", stop);
    }
  }

  get session(): Session | undefined {
    if (this.#transport instanceof ProgramTransport) return undefined;
    const { sessionId: id, protocolVersion } = this.#transport;
    return id === undefined ? undefined : { id, protocolVersion };
  }

  /** Does `work` within the server's time limit, and says why it failed. */
  async send<T>(options: RequestOptions, work: (options: RequestOptions) => Promise<T>): Promise<T> {
    // Node warns of a leak when many calls listen to one signal.
    const signal = options.signal && AbortSignal.any([options.signal]);
    try {
      return await work({ timeout: this.endpoint.timeoutMs, ...options, signal });
    } catch (cause) {
      const status = cause instanceof SdkHttpError ? cause.status : undefined;
      // The specification says 404 for a session that is gone, and many servers say 400.
      if (this.session && (status === 404 || status === 400)) {
        this.alive = false;
        throw new SessionLost(messageOf(cause));
      }
      const lastWords = this.#transport instanceof ProgramTransport && this.#transport.lastWords;
      const detail = status ? `status ${status}` : (cause as Error).cause || lastWords;
      throw new Error(messageOf(cause) + (detail ? ` (${messageOf(detail)})` : ""), { cause });
    }
  }

  request(method: string, params: Fields, options: RequestOptions): Promise<Fields> {
    return this.send(options, (all) => this.client.request({ method, params }, ANY_RESULT, all));
  }

  /** With `keepSession`, the server is not told to forget the session and its tasks. */
  async close({ keepSession = false } = {}): Promise<void> {
    if (this.alive && !keepSession && this.#transport instanceof StreamableHTTPClientTransport) {
      const timer = setTimeout(() => void this.client.close(), CLOSE_TIMEOUT_MS);
      // A server that cannot be told will forget the session by itself.
      await this.#transport.terminateSession().catch(() => undefined);
      clearTimeout(timer);
    }
    await this.client.close();
  }
}
