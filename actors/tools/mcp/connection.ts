import { type JsonSchema, TroupeError } from "#core";
import type { SecretValues } from "../secrets.ts";

export interface McpServer {
  /** The first part of its tools' names. */
  name: string;
  /** A program that speaks MCP on its standard streams. It gets `env` and a few harmless variables, and no others. */
  command?: string;
  args?: readonly string[];
  env?: SecretValues;
  cwd?: string;
  /** In place of `command`, a server that speaks streamable HTTP. */
  url?: string;
  headers?: SecretValues;
  /** `plain` posts to `URL/tools/list` and `URL/tools/call` with no handshake; `auto` tries `standard` first. */
  dialect?: "standard" | "plain" | "auto";
  /** For each request, and anew after each report of progress. Default: 30 s. */
  timeoutMs?: number;
}

/** A server, with its `env` or `headers` as they are now. */
export interface Endpoint extends McpServer {
  values: Record<string, string>;
  timeoutMs: number;
}

export interface McpTool {
  name: string;
  description: string;
  inputSchema: JsonSchema;
}

/** A session of a server from before 2026, with which any node can take it up again. */
export interface Session {
  id: string;
  protocolVersion?: string;
}

/** Work that a server goes on with after it has answered a call. */
export interface Task {
  id: string;
  createdAt?: string;
  /** How often the server wants to be asked, and how long it keeps the task. */
  pollMs?: number;
  ttlMs?: number;
  /** On stdio, an id for the process that began it. */
  process?: string;
  session?: Session;
  /** The questions that it has had answers to, which it may still list for a moment. */
  answered?: string[];
}

/** A server asks a person to fill in a form, or to visit a page. */
export interface Question {
  text: string;
  schema?: JsonSchema;
  url?: string;
}

export type Answer = { action: "accept"; content?: Record<string, unknown> } | { action: "decline" };

/** How far a call has come. It is stored, and is all that a node needs to go on. */
export interface Unfinished {
  task?: Task;
  /** The run that began the task. A fork of it waits for the same task, and has no right to cancel it. */
  begunBy?: string;
  questions?: Record<string, Question>;
  /** What the server wants back with the answers. */
  state?: string;
  /** The id of a request that stays open in one node's memory until its question is answered. */
  held?: string;
  /** The server has dropped the call, which must be made again. */
  lost?: true;
  /** How many times in a row the task's server could not be reached. */
  failures?: number;
}

export interface Call extends Unfinished {
  tool: string;
  args: unknown;
  answers?: Record<string, Answer>;
}

export interface Progress {
  progress?: number;
  total?: number;
  message?: string;
}

export interface CallOptions {
  signal: AbortSignal;
  onProgress: (progress: Progress) => void;
}

/** `result` is the protocol's, unchecked. */
export type Reply<Result = unknown> = { result: Result } | { unfinished: Unfinished };

export interface Connection {
  /** False once it is known to be of no more use. */
  readonly alive: boolean;
  list(signal: AbortSignal | undefined): Promise<McpTool[]>;
  /** Begins a call, or takes an unfinished one further. */
  call(call: Call, options: CallOptions): Promise<Reply>;
  /** Asks the server to give up the task of an unfinished call. */
  cancel?(call: Call & { task: Task }, signal: AbortSignal): Promise<void>;
  close(): Promise<void>;
}

/** How long a node keeps a connection, or an open request, that nobody uses. */
export const IDLE_MS = 600_000;

/** The longest time that `setTimeout` takes. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

export const LOST = { unfinished: { lost: true } } as const satisfies Reply;

/** The server refused a request without acting on it, because it has forgotten the session. */
export class SessionLost extends Error {}

/** The server is up, and says that the tool has failed. */
export class ToolFailure extends TroupeError {
  constructor(message: string) {
    super("TOOL_FAILED", message);
  }
}
