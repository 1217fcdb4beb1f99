import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { setTimeout as delay } from "node:timers/promises";
import {
  deserializeMessage,
  type JSONRPCMessage,
  serializeMessage,
  STDIO_DEFAULT_MAX_BUFFER_SIZE,
  type Transport,
} from "@modelcontextprotocol/client";
import { getDefaultEnvironment, type StdioServerParameters } from "@modelcontextprotocol/client/stdio";
import crossSpawn from "cross-spawn";
import { killGroup, startProgram } from "#actors/common";
import { Lines } from "#io";
import { exactMessage } from "./exact.ts";
import { withBareNumbers } from "./long-arguments.ts";

/** How long a server gets to end after its input has closed, and again after SIGTERM. */
const CLOSE_TIMEOUT_MS = 2000;
const KEPT_OF_STDERR = 1000;

/** Windows has no process groups, and there Node itself ends its children with it. Its `npx` is a script for `cmd`. */
const IS_WINDOWS = process.platform === "win32";

/**
 * MCP over a program's standard streams. The SDK's own transport ends only the first process, which is often just
 * `npx`, leaves a server running when its node is killed, and rounds long numbers.
 */
export class ProgramTransport implements Transport {
  onmessage?: Transport["onmessage"];
  onerror?: Transport["onerror"];
  onclose?: Transport["onclose"];
  readonly #received = new Lines();
  #child: ChildProcessWithoutNullStreams | undefined;
  #closed: Promise<unknown> | undefined;

  #stderr = "";
  #hasEnded = false;

  constructor(private readonly server: StdioServerParameters) {}

  /** By `pid` and `stderr` the SDK knows a program, whose silence at its probe means an older revision. */
  get pid(): number | undefined {
    return this.#child?.pid;
  }

  get stderr(): string {
    return this.#stderr;
  }

  /** The end of what it wrote to its standard error, once it has ended. */
  get lastWords(): string {
    return this.#hasEnded ? this.#stderr.trim() : "";
  }

  start(): Promise<void> {
    const { command, args = [], cwd, env } = this.server;
    const options = { cwd, env: { ...getDefaultEnvironment(), ...env } };
    const child = (this.#child = IS_WINDOWS
      ? (crossSpawn(command, args, { ...options, windowsHide: true }) as ChildProcessWithoutNullStreams)
      : startProgram([command, ...args], options));
    this.#closed = new Promise((resolve) => child.once("close", resolve)).then(() => {
      this.#hasEnded = true;
      this.onclose?.();
    });
    child.once("exit", () => killGroup(child));
    child.stdin.on("error", (error) => this.onerror?.(error));
    child.stdout.on("data", (chunk: Buffer) => this.#receive(chunk));
    child.stderr
      .setEncoding("utf8")
      .on("data", (text: string) => (this.#stderr = (this.#stderr + text).slice(-KEPT_OF_STDERR)));
    return new Promise((resolve, reject) => child.once("spawn", resolve).on("error", reject));
  }

  #receive(chunk: Buffer): void {
    if (this.#received.unfinished.length > STDIO_DEFAULT_MAX_BUFFER_SIZE) {
      this.onerror?.(new Error(`A message has more than ${STDIO_DEFAULT_MAX_BUFFER_SIZE} characters.`));
      return void this.close();
    }
    for (const line of this.#received.add(chunk)) {
      try {
        this.onmessage?.(deserializeMessage(exactMessage(line)));
      } catch (error) {
        // Servers print lines that are no messages, and the next line may be one.
        this.onerror?.(error as Error);
      }
    }
  }

  async send(message: JSONRPCMessage): Promise<void> {
    const input = this.#child?.stdin;
    if (!input) throw new Error("it is not connected");
    // A failed write means that the server has ended, and its last words say more.
    await new Promise((resolve) => input.write(withBareNumbers(serializeMessage(message)), resolve));
  }

  async close(): Promise<void> {
    const child = this.#child;
    this.#child = undefined;
    if (!child) return;
    child.stdin.end();
    for (const signal of ["SIGTERM", "SIGKILL"] as const) {
      await Promise.race([this.#closed, delay(CLOSE_TIMEOUT_MS, undefined, { ref: false })]);
      if (child.exitCode !== null || child.signalCode !== null) return;
      if (IS_WINDOWS) child.kill(signal);
      else killGroup(child, signal);
    }
  }
}
