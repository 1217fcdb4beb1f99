import { createRequire } from "node:module";
import {
  type CallToolResult,
  Server,
  type ServerCapabilities,
  type ServerContext,
  type Tool,
} from "@modelcontextprotocol/server";
import { z } from "zod";
import type { Call, Calls } from "./calls.ts";
import { CANNOT_BE_STORED, isError } from "./errors.ts";
import { failure } from "./results.ts";

/** What the revisions' servers have in common. */

const { version } = createRequire(import.meta.url)("troupe/package.json") as { version: string };

export const TASK_PARAMS = { params: z.looseObject({ taskId: z.string() }) };

/** Whether a request that was aborted for this reason has been cancelled, and not just lost its connection. */
export type IsCancel = (reason: unknown) => boolean;

/** A server that lists the tools, each with `fields`. */
export function listingServer(calls: Calls, capabilities: ServerCapabilities, fields: Partial<Tool> = {}): Server {
  const { name = "troupe", instructions } = calls.options;
  const server = new Server({ name, version }, { capabilities: { tools: {}, ...capabilities }, instructions });
  server.setRequestHandler("tools/list", () => ({
    tools: [...calls.tools.values()].map(({ name, description, inputSchema }) => ({
      name,
      description,
      inputSchema: inputSchema as Tool["inputSchema"],
      ...fields,
    })),
  }));
  return server;
}

/** A request's handler whose own faults go to the log, and not to the client. */
export const guarded =
  <Params, Result>(calls: Calls, handle: (params: Params, ctx: ServerContext) => Promise<Result>) =>
  (params: Params, ctx: ServerContext): Promise<Result> =>
    handle(params, ctx).catch((error: unknown) => {
      // An aborted request gets no response.
      throw error === ctx.mcpReq.signal.reason ? error : calls.fault(error);
    });

/** Arguments that do not fit are a tool's error and not the protocol's, so that the client's model can mend them. */
export function refusedInput(error: unknown): CallToolResult {
  if (isError(error, "INVALID_INPUT", ...CANNOT_BE_STORED)) return failure(error);
  throw error;
}

/** Ends a call whose client can neither be asked nor come back later, since nothing would collect its result. */
export async function cannotAsk({ run }: Call): Promise<CallToolResult> {
  await run.cancel();
  const message = "The run asked a question, and was cancelled: this client supports neither elicitation nor tasks.";
  return failure({ code: "CANCELLED", message });
}

export async function cancelIfAsked({ run }: Call, { mcpReq: { signal } }: ServerContext, isCancel: IsCancel) {
  if (signal.aborted && isCancel(signal.reason)) await run.cancel();
}
