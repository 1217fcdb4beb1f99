import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { PassThrough } from "node:stream";
import { setTimeout as delay } from "node:timers/promises";
import { getDefaultEnvironment, type StdioServerParameters } from "@modelcontextprotocol/sdk/client/stdio.js";
import {
  deserializeMessage,
  serializeMessage,
  STDIO_DEFAULT_MAX_BUFFER_SIZE,
} from "@modelcontextprotocol/sdk/shared/stdio.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import type { JSONRPCMessage } from "@modelcontextprotocol/sdk/types.js";
import { killGroup, startProgram } from "#actors/common";
import { exactMessage, Lines } from "./exact.ts";

/** How long a server gets to end after its input has closed, and again after SIGTERM. */
const CLOSE_TIMEOUT_MS = 2000;

/**
 * MCP over a program's standard streams. The SDK's own transport ends only the first process, which is often just
 * `npx`, and leaves a server running when its node is killed.
 */
export class ProgramTransport implements Transport {
  onmessage?: Transport["onmessage"];
  onerror?: Transport["onerror"];
  onclose?: Transport["onclose"];
  readonly stderr = new PassThrough();
  readonly #received = new Lines();
  #child: ChildProcessWithoutNullStreams | undefined;
  #closed: Promise<unknown> | undefined;

  constructor(private readonly server: StdioServerParameters) {}

  start(): Promise<void> {
    const { command, args = [], cwd, env } = this.server;
    const child = (this.#child = startProgram([command, ...args], {
      cwd,
      env: { ...getDefaultEnvironment(), ...env },
    }));
    this.#closed = new Promise((resolve) => child.once("close", resolve)).then(() => this.onclose?.());
    child.once("exit", () => killGroup(child));
    child.stdin.on("error", (error) => this.onerror?.(error));
    child.stdout.on("data", (chunk: Buffer) => this.#receive(chunk));
    child.stderr.pipe(this.stderr);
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
    await new Promise((resolve) => input.write(serializeMessage(message), resolve));
  }

  async close(): Promise<void> {
    const child = this.#child;
    this.#child = undefined;
    if (!child) return;
    child.stdin.end();
    for (const signal of ["SIGTERM", "SIGKILL"] as const) {
      await Promise.race([this.#closed, delay(CLOSE_TIMEOUT_MS, undefined, { ref: false })]);
      if (child.exitCode !== null || child.signalCode !== null) return;
      killGroup(child, signal);
    }
  }
}
