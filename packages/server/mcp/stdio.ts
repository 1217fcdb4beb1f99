import type { Readable } from "node:stream";
import {
  type JSONRPCMessage,
  parseJSONRPCMessage,
  ProtocolErrorCode,
  SdkError,
  type Transport,
} from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { Lines, parseJson } from "#io";
import type { Troupe } from "#troupe";
import { messageOf } from "#troupe/internal";
import { Calls } from "./calls.ts";
import { takeResponse } from "./elicitation-2025.ts";
import { MAX_MESSAGE_BYTES, type McpServerOptions } from "./options.ts";
import { server2025 } from "./revision-2025.ts";
import { server2026 } from "./revision-2026.ts";
import { servedTools } from "./tools.ts";

/** A message on each line. The SDK's own would round long numbers, and leave a malformed line unanswered. */
class LineTransport implements Transport {
  onclose?: () => void;
  onmessage?: (message: JSONRPCMessage) => void;
  readonly #lines = new Lines();
  /** The line that is coming in is too long, and has been refused already. */
  #skipsLine = false;

  constructor(
    private readonly calls: Calls,
    private readonly input: Readable,
    private readonly write: (message: object) => void,
  ) {}

  start(): Promise<void> {
    this.input.on("data", (chunk: Uint8Array) => {
      for (const line of this.#lines.add(chunk)) {
        if (!this.#skipsLine && line.trim() !== "") void this.#receive(line);
        this.#skipsLine = false;
      }
      if (this.#lines.unfinished.length <= MAX_MESSAGE_BYTES) return;
      if (!this.#skipsLine)
        this.#refuse(ProtocolErrorCode.InvalidRequest, `VALUE_TOO_LARGE: A line is past ${MAX_MESSAGE_BYTES} bytes.`);
      this.#lines.unfinished = "";
      this.#skipsLine = true;
    });
    return Promise.resolve();
  }

  #refuse(code: number, message: string): void {
    this.write({ jsonrpc: "2.0", error: { code, message } });
  }

  async #receive(line: string): Promise<void> {
    let code = ProtocolErrorCode.ParseError;
    let message: JSONRPCMessage;
    try {
      const json = parseJson(line);
      code = ProtocolErrorCode.InvalidRequest;
      message = parseJSONRPCMessage(json);
    } catch (error) {
      const problem = error instanceof SyntaxError ? `valid JSON: ${messageOf(error)}` : "a JSON-RPC message";
      return this.#refuse(code, `INVALID_INPUT: The line is not ${problem}.`);
    }
    if ("method" in message) this.onmessage?.(message);
    else await takeResponse(this.calls, message).catch((error: unknown) => this.calls.fault(error));
  }

  send(message: JSONRPCMessage): Promise<void> {
    this.write(message);
    return Promise.resolve();
  }

  close(): Promise<void> {
    this.input.removeAllListeners("data");
    this.onclose?.();
    return Promise.resolve();
  }
}

/** Serves one client, who writes to `input`. Closing leaves the runs of open calls to go on at the next start. */
export async function serveLines(
  troupe: Troupe,
  options: McpServerOptions,
  input: Readable,
  write: (message: object) => void,
): Promise<{ close: () => Promise<void> }> {
  const calls = new Calls(troupe, servedTools(options.tools), options);
  await calls.host();
  const isCancel = (reason: unknown) => !(reason instanceof SdkError);
  return serveStdio(({ era }) => (era === "modern" ? server2026 : server2025)(calls, isCancel), {
    transport: new LineTransport(calls, input, write),
  });
}
