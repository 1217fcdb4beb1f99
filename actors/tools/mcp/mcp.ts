import { invalid } from "#actors/common";
import { checkOptions, type Context, describeError, messageOf, type OptionRules, quote, TroupeError } from "#core";
import { originOf } from "#models";
import { checkDescribedArguments } from "../described-arguments.ts";
import { checkSecretValues } from "../secrets.ts";
import { type Tool, tool, type ToolArguments, toolName, type Toolset } from "../tool.ts";
import { cancelTask } from "./abandoned-tasks.ts";
import { advanceCall, finishCall } from "./calls.ts";
import { mcpAllowed, mcpClients } from "./clients.ts";
import { type Call, type McpServer, type McpTool, ToolFailure } from "./connection.ts";
import { exactArguments } from "./long-arguments.ts";
import { toolResult } from "./results.ts";

export interface McpOptions extends Omit<McpServer, "name"> {
  /** Stands before its tools' names. Without it they keep their own. */
  name?: string;
  /** Offers only these, by the server's own names for them. Default: all. */
  tools?: readonly string[];
  /** Asks a person before every call, before calls of these tools, or where the function gives true. */
  approve?: boolean | readonly string[] | ((tool: string, args: ToolArguments) => boolean | string);
  /** Lets an agent go on without the server when it is down. Default: the agent fails. */
  optional?: boolean;
}

/** An optional server that was down. */
export interface SkippedServer {
  server: string;
  reason: string;
}

/** `problemOf` checks the values that are `any` here. */
const OPTIONS: OptionRules<McpOptions> = {
  name: "any",
  command: "string",
  args: "any",
  env: "any",
  cwd: "string",
  url: "string",
  headers: "any",
  dialect: "any",
  timeoutMs: "number",
  tools: "any",
  approve: "any",
  optional: "boolean",
};

const isTextList = (value: unknown) => Array.isArray(value) && value.every((each) => typeof each === "string");

function problemOf(options: McpOptions): string | undefined {
  const {
    name = "mcp",
    command,
    args = [],
    url,
    dialect = "standard",
    tools = [],
    approve = false,
    timeoutMs = 1,
  } = options;
  if (typeof name !== "string" || name === "") return "takes its name as text";
  if ((command === undefined) === (url === undefined)) return "needs a command or a url, and not both";
  if (url !== undefined && !(/^https?:\/\//i.test(url) && URL.canParse(url))) return "needs an http or https url";
  if (url !== undefined && new URL(url).password) return "takes its password in headers, not in its url";
  if (!["standard", "plain", "auto"].includes(dialect)) return "has the dialect standard, plain or auto";
  if (!isTextList(args) || !isTextList(tools)) return "takes args and tools as lists of text";
  if (!isTextList(approve) && typeof approve !== "boolean" && typeof approve !== "function")
    return "takes approve as true, a list of its tools or a function";
  return timeoutMs > 0 ? undefined : "needs a timeoutMs above 0";
}

const reasonOf = (error: unknown) => messageOf(error).toWellFormed().replace(/\.?$/, ".");

const unavailable = (error: unknown) =>
  new TroupeError(
    "MCP_UNAVAILABLE",
    `${reasonOf(error)} Only a server that mcp() is given with optional: true is skipped.`,
  );

/** The server's tools, or why an optional one is skipped. Stored, so that replay offers the same. */
function discover(ctx: Context, server: McpOptions & McpServer): Promise<McpTool[] | SkippedServer> {
  return ctx.step(`mcp:${toolName(server.name)}`, async ({ signal }) => {
    if (ctx.options.mcp === false || !ctx.service(mcpAllowed)) return [];
    try {
      return await ctx.service(mcpClients).list(server, signal);
    } catch (error) {
      signal.throwIfAborted();
      if (!server.optional) throw unavailable(error);
      const skipped = { server: server.name, reason: describeError(error).message };
      ctx.log.warn({ server: server.name }, `${reasonOf(error)} It is skipped.`);
      ctx.emit("mcp.skipped", skipped);
      return skipped;
    }
  });
}

/** A call that fails is the model's to deal with, unless the whole server has gone, which a list of its tools tells. */
async function advance(
  ctx: Context,
  server: McpOptions & McpServer,
  call: Call,
  signal: AbortSignal,
): Promise<unknown> {
  // A fork may have switched MCP off after the tools were listed.
  if (ctx.options.mcp === false) throw new Error("This run uses no MCP server.");
  try {
    return await advanceCall(ctx, server, call, signal, toolResult);
  } catch (error) {
    if (server.optional || error instanceof ToolFailure || !ctx.service(mcpAllowed)) throw error;
    await ctx
      .service(mcpClients)
      .list(server, signal)
      .catch((down: unknown) => {
        signal.throwIfAborted();
        throw unavailable(down);
      });
    throw error;
  }
}

function asTool(
  { approve, ...server }: McpOptions & McpServer,
  { name, description, inputSchema }: McpTool,
  shownAs: string,
): Tool {
  const send = (ctx: Context, call: Call, signal: AbortSignal) =>
    advance(ctx, server, { ...call, args: exactArguments(call.args, inputSchema) }, signal);
  const made = tool({
    name: shownAs,
    description,
    // `accept` checks them below.
    input: {},
    parameters: inputSchema,
    approve:
      typeof approve === "function"
        ? (args) => approve(name, args)
        : typeof approve === "object"
          ? approve.includes(name)
          : approve,
    run: (args, ctx) => send(ctx, { tool: name, args }, ctx.signal),
  });
  return {
    ...made,
    async accept(given) {
      const args = await made.accept(given);
      await checkDescribedArguments(inputSchema, args, `The input of ${quote(shownAs)}`);
      return args;
    },
    finish: (ctx, first, args, step) =>
      finishCall(ctx, { server: server.name, tool: name, args }, first, {
        advance: (call) => step(({ signal }) => send(ctx, call, signal)),
        cancel: (call) => cancelTask(ctx, server, call),
      }),
    ...(server.url !== undefined && { origin: originOf(server.url) }),
  };
}

/** An MCP server's tools, which a model sees as `server__tool`. */
export const mcp = (options: McpOptions): Toolset => watchedMcp(options, () => undefined);

/** Like `mcp`. `onSkipped` is called in the handler, also on replay. */
export function watchedMcp(options: McpOptions, onSkipped: (skipped: SkippedServer) => void): Toolset {
  checkOptions("mcp()", options, OPTIONS);
  const server = { ...options, name: options.name ?? "mcp" };
  const problem = problemOf(options);
  if (problem) throw invalid(`The MCP server ${quote(server.name)} ${problem}.`);
  checkSecretValues("env", options.env);
  checkSecretValues("headers", options.headers);

  async function tools(ctx: Context): Promise<Tool[]> {
    const listed = await discover(ctx, server);
    if (!Array.isArray(listed)) {
      onSkipped(listed);
      return [];
    }
    const found = listed.filter(({ name }) => options.tools?.includes(name) ?? true);
    const taken = new Set<string>();
    return found.map((each, index) => {
      const wanted = toolName(options.name ? `${options.name}__${each.name}` : each.name);
      const name = taken.has(wanted) ? toolName(`${wanted}_${index}`) : wanted;
      taken.add(name);
      return asTool(server, each, name);
    });
  }
  return { kind: "toolset", tools };
}
