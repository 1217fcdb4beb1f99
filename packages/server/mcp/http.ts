import {
  createMcpHandler,
  isInitializeRequest,
  isJsonContentType,
  isLegacyRequest,
  isSpecType,
  type McpServerFactory,
  ProtocolErrorCode,
} from "@modelcontextprotocol/server";
import type { Troupe } from "#troupe";
import { isClosing, isPlain, readBody } from "#troupe/internal";
import { Calls } from "./calls.ts";
import { takeResponse } from "./elicitation-2025.ts";
import { isError } from "./errors.ts";
import { MAX_MESSAGE_BYTES, type McpServerOptions } from "./options.ts";
import { server2025 } from "./revision-2025.ts";
import { server2026 } from "./revision-2026.ts";
import { Session } from "./sessions.ts";
import type { ServedTool } from "./tools.ts";

const SESSION_HEADER = "mcp-session-id";

const rpcError = (status: number, code: number, message: string) =>
  Response.json({ jsonrpc: "2.0", id: null, error: { code, message } }, { status });

/** The Streamable HTTP endpoint, for requests that have been let in. */
export function httpEndpoint(troupe: Troupe, tools: ReadonlyMap<string, ServedTool>, options: McpServerOptions) {
  const calls = new Calls(troupe, tools, options);
  // Closing a request's stream cancels it only since 2026-07-28. A node that stops closes it too, and means no such thing.
  const factory: McpServerFactory = ({ era, requestInfo }) =>
    era === "modern"
      ? server2026(calls, () => !isClosing(troupe))
      : server2025(calls, () => false, new Session(calls, requestInfo?.headers.get(SESSION_HEADER) ?? null));
  const plain = createMcpHandler(factory);
  // A call's stream opens at once: not every web server tells that a client has left before its response began.
  const streaming = createMcpHandler(factory, { responseMode: "sse" });

  async function serve2025(request: Request, message: unknown): Promise<Response> {
    const sessionId = request.headers.get(SESSION_HEADER);
    if (sessionId !== null && !Session.isId(sessionId))
      return rpcError(404, ProtocolErrorCode.InvalidRequest, "There is no such session.");
    if (await takeResponse(calls, message)) return new Response(null, { status: 202 });
    if (isSpecType.CancelledNotification(message) && message.params.requestId !== undefined)
      await new Session(calls, sessionId).cancel(message.params.requestId);

    const response = await plain.fetch(request, { parsedBody: message });
    if (response.ok && isInitializeRequest(message))
      response.headers.set(SESSION_HEADER, Session.newId(message.params.capabilities));
    return response;
  }

  async function serve(request: Request): Promise<Response> {
    // The SDK refuses these in the protocol's words.
    if (request.method !== "POST" || !isJsonContentType(request.headers.get("content-type")))
      return plain.fetch(request);
    // Read here, since the SDK would round long numbers, and keep only the last of a repeated key.
    const message = await readBody(request, MAX_MESSAGE_BYTES);
    if (message === undefined) return rpcError(400, ProtocolErrorCode.ParseError, "INVALID_INPUT: The body is empty.");
    if (await isLegacyRequest(request, message)) return serve2025(request, message);
    const isCall = isPlain(message) && message.method === "tools/call";
    return (isCall ? streaming : plain).fetch(request, { parsedBody: message });
  }

  return (request: Request): Promise<Response> =>
    serve(request).catch((error: unknown) => {
      if (isError(error, "VALUE_TOO_LARGE"))
        return rpcError(413, ProtocolErrorCode.InvalidRequest, `${error.code}: ${error.message}`);
      if (isError(error, "INVALID_INPUT"))
        return rpcError(400, ProtocolErrorCode.ParseError, `${error.code}: ${error.message}`);
      const { code, message } = calls.fault(error);
      return rpcError(500, code, message);
    });
}
