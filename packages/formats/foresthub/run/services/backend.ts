import { isPlain, messageOf, TroupeError } from "#core";
import { charsetOf, decodeText, parseJson, SerialQueue } from "#io";
import type { MemoryMirror } from "./memory.ts";
import { type Chunk, type Retriever, type RetrievalQuery } from "./retrieval.ts";

export interface Registration {
  address?: string;
  status: "online" | "booterror";
  loadedDeviceManifest?: unknown;
  deploymentId?: string;
  error?: string;
}

/** Who is told that an engine is there. Each call is given up when `signal` aborts. */
export interface Supervisor {
  register(registration: Registration, options: { signal: AbortSignal }): Promise<unknown>;
  heartbeat(beat: { address?: string }, options: { signal: AbortSignal }): Promise<unknown>;
}

interface Call {
  body?: unknown;
  signal?: AbortSignal;
  timeoutMs?: number;
}

const DEFAULT_TIMEOUT_MS = 30_000;
const CATALOG_TIMEOUT_MS = 10_000;
const LOG_TIMEOUT_MS = 5000;
const MODEL_TIMEOUT_MS = 120_000;
/** A backend that does not answer must not make records pile up. */
const MOST_LOGS_WAITING = 256;

/** `fetch` hides the reason in its error's cause. */
export const reasonOf = (error: unknown): string =>
  messageOf(error instanceof TypeError && error.cause ? error.cause : error);

function listOf(reply: unknown, path: string): Record<string, unknown>[] {
  if (reply === null || reply === undefined) return [];
  if (Array.isArray(reply) && reply.every(isPlain)) return reply;
  throw new Error(`The backend's reply to ${path} is no list of objects.`);
}

/** A ForestHub backend. */
export class Backend implements Supervisor, MemoryMirror, Retriever {
  readonly url: string;
  readonly #secret: string;
  #catalog: Promise<Set<string> | undefined> | undefined;
  readonly #logs = new SerialQueue();
  #logsWaiting = 0;

  constructor(url: string, secret: string) {
    if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) {
      throw new TroupeError("INVALID_ARGUMENT", "The backend's address (FH_BACKEND_URL) must be an http or https URL.");
    }
    this.url = url.replace(/\/+$/, "");
    this.#secret = secret;
  }

  /** Gives the reply's text. A redirect is a failure, since it would take the secret elsewhere. */
  async #send(method: string, path: string, { body, signal, timeoutMs = DEFAULT_TIMEOUT_MS }: Call): Promise<string> {
    const headers = { "content-type": "application/json", "agent-key": this.#secret, "device-key": this.#secret };
    const timeout = AbortSignal.timeout(timeoutMs);
    const response = await fetch(this.url + path, {
      method,
      headers,
      body: JSON.stringify(body),
      redirect: "manual",
      signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
    }).catch((cause: unknown) => {
      throw new TroupeError("SERVER_UNREACHABLE", `${method} ${path} did not reach the backend: ${reasonOf(cause)}`);
    });
    const { ok, status } = response;
    const bytes = new Uint8Array(await response.arrayBuffer());
    if (ok) return decodeText(bytes, `The backend's reply to ${path}`, charsetOf(response.headers.get("content-type")));
    throw Object.assign(new Error(`The backend answered ${method} ${path} with ${status}.`), { status });
  }

  async #ask(method: string, path: string, call: Call = {}): Promise<unknown> {
    const text = await this.#send(method, path, call);
    try {
      return text === "" ? undefined : parseJson(text);
    } catch {
      throw new Error(`The backend's reply to ${path} is not JSON.`);
    }
  }

  register(body: Registration, { signal }: { signal: AbortSignal }): Promise<unknown> {
    return this.#send("POST", "/agents/bootCallback", { body, signal });
  }

  heartbeat(body: { address?: string }, { signal }: { signal: AbortSignal }): Promise<unknown> {
    return this.#send("POST", "/agents/heartbeat", { body, signal });
  }

  async hydrate(): Promise<{ id: string; content: string }[]> {
    return listOf(await this.#ask("GET", "/agents/memory"), "/agents/memory").flatMap((file) => {
      const { id, content = "" } = file;
      return typeof id === "string" && typeof content === "string" ? [{ ...file, id, content }] : [];
    });
  }

  push(id: string, content: string): Promise<unknown> {
    return this.#send("PUT", `/agents/memory/${encodeURIComponent(id)}`, { body: { content } });
  }

  async query(body: RetrievalQuery, { signal }: { signal: AbortSignal }): Promise<Chunk[]> {
    const chunks = listOf(await this.#ask("POST", "/rag/query", { body, signal }), "/rag/query");
    return chunks.map((chunk) => ({ ...chunk, content: typeof chunk.content === "string" ? chunk.content : "" }));
  }

  /** The ids of the models that it serves, or nothing if it does not say. An answer is asked for once. */
  models(signal?: AbortSignal): Promise<Set<string> | undefined> {
    const call = { signal, timeoutMs: CATALOG_TIMEOUT_MS };
    const ask = async (path: string) => listOf(await this.#ask("GET", path, call), path);
    const idsOf = ({ models }: Record<string, unknown>) => listOf(models, "/llm/catalog").map(({ id }) => String(id));
    return (this.#catalog ??= ask("/llm/catalog")
      .catch((error: unknown) =>
        "status" in (error as Error) ? ask("/llm/providers") : Promise.reject(error as Error),
      )
      .then((providers) => new Set(providers.flatMap(idsOf)))
      .catch(() => (this.#catalog = undefined)));
  }

  generate(body: object, signal: AbortSignal): Promise<unknown> {
    return this.#ask("POST", "/llm/generate", { body, signal, timeoutMs: MODEL_TIMEOUT_MS });
  }

  /** In order, at best effort, and with nobody waiting. */
  log(record: object): void {
    if (this.#logsWaiting >= MOST_LOGS_WAITING) return;
    this.#logsWaiting++;
    const body = { time: new Date().toISOString(), ...record };
    void this.#logs
      .run(() => this.#send("POST", "/agents/logs", { body, timeoutMs: LOG_TIMEOUT_MS }))
      .catch(() => undefined)
      .then(() => this.#logsWaiting--);
  }

  /** Resolves when the records so far have been sent or given up. */
  async flush(): Promise<void> {
    await this.#logs.settled();
  }
}
