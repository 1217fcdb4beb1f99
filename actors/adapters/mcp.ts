import { jsonOr } from "#actors/common";
import {
  advanceCall,
  cancelTask,
  finishCall,
  type McpCall,
  mcpClients,
  type McpResult,
  type McpServer,
  parseUrl,
  partsForModel,
  textOfParts,
} from "#actors/tools";
import { type Context, isPlain } from "#core";
import type { ActionCall, Adapter, Args, Field } from "./adapter.ts";
import { durable, inStep, refusal, workspaceOf } from "./call.ts";
import { secretValues } from "./http.ts";
import { CommandText } from "./shell/command-text.ts";
import { fillArguments } from "./shell/fill.ts";
import { ALLOW_OPTIONS } from "./shell/shell.ts";

interface Server extends Pick<McpServer, "url" | "command" | "dialect" | "timeoutMs"> {
  args?: unknown[] | Args;
  env?: Args;
  headers?: Args;
}

type Given<T> = Omit<T, "args"> & { args?: unknown[] | Args | CommandText; allowOptions?: boolean };

/** Puts the values into a program's arguments. With a `url`, `args` are the tool's, and stay as they are. */
function filled<T extends Server>({ allowOptions, ...given }: Given<T>): T {
  const { args, command = "" } = given as Given<Server>;
  const lone = args instanceof CommandText && args.isLone ? args.values[0] : args;
  if (lone === undefined || isPlain(lone)) return { ...given, ...(lone && { args: lone }) } as unknown as T;
  return { ...given, args: fillArguments(command, args as unknown[], allowOptions).slice(1) } as unknown as T;
}

const SERVER: Record<string, Field> = {
  url: { type: "string", description: "A server that speaks streamable HTTP." },
  command: { type: "string", description: "In place of url, a program that speaks MCP on its standard streams." },
  args: { type: ["array", "object"], description: "The program's arguments.", words: true },
  allowOptions: ALLOW_OPTIONS,
  env: { type: "object", description: "The program's variables: text, or { credential: NAME }." },
  headers: { type: "object", description: "Text, or { credential: NAME, prefix }." },
  dialect: { type: "string", enum: ["standard", "plain", "auto"], description: "Default: standard." },
  timeoutMs: { type: "number", description: "Default: 30000." },
};

const nameOf = ({ url, command = "" }: Server) => (url === undefined ? command : parseUrl(url).host);

function serverFor(
  { url, command, args, env, headers, dialect, timeoutMs }: Server,
  ctx: Context,
  call: ActionCall,
): McpServer {
  if (ctx.options.mcp === false) throw refusal("TOOL_FAILED", "This run uses no MCP server: it has --no-mcp.");
  if ((url === undefined) === (command === undefined)) {
    throw refusal("INVALID_INPUT", "An MCP server needs a url or a command, and not both.");
  }
  const place =
    url === undefined
      ? {
          command,
          args: Array.isArray(args) ? (args as string[]) : [],
          env: secretValues(env, call),
          cwd: workspaceOf(ctx),
        }
      : { url, headers: secretValues(headers, call) };
  return { name: nameOf({ url, command }), ...place, dialect, timeoutMs };
}

function outputOf(result: McpResult): object {
  const text = textOfParts(result.parts.length > 0 ? result.parts : partsForModel(result));
  const json = jsonOr(text, result.structured);
  const files = result.parts.filter(({ type }) => type === "file");
  return { text, ...(json !== undefined && { json }), ...(files.length > 0 && { files }) };
}

type ToolCall = Server & { tool: string; arguments?: Args };

// A model that could name the server could start any program, so neither action is a tool.

const callTool = durable<Given<ToolCall>>({
  description: "Calls a tool of an MCP server. Gives { text }, and json and files if there are any.",
  fields: {
    ...SERVER,
    tool: { type: "string", description: "The server's name for it.", required: true, aliases: ["name"] },
    arguments: { type: "object", description: "The tool's arguments.", aliases: ["input"] },
  },
  authorOnly: true,
  async perform(written, ctx, call) {
    const given = filled<ToolCall>(written);
    const args = given.arguments ?? (Array.isArray(given.args) ? undefined : given.args) ?? {};
    const step = (name: string, next: McpCall) =>
      inStep(ctx, call, name, given, ({ signal }) =>
        advanceCall(ctx, serverFor(given, ctx, call), next, signal, outputOf),
      );
    const first = await step("mcp.call", { tool: given.tool, args });
    return finishCall(ctx, { server: nameOf(given), tool: given.tool, args }, first, {
      advance: (next) => step("mcp.call:continue", next),
      cancel: (next) => cancelTask(ctx, serverFor(given, ctx, call), next),
    });
  },
});

const listTools = durable<Given<Server>>({
  description: "Lists the tools of an MCP server. Gives { tools: [{ name, description, inputSchema }] }.",
  fields: SERVER,
  authorOnly: true,
  perform(given, ctx, call) {
    const args = filled<Server>(given);
    return inStep(ctx, call, "mcp.list-tools", args, async ({ signal }) => ({
      tools: await ctx.service(mcpClients).list(serverFor(args, ctx, call), signal),
    }));
  },
});

export const mcp: Adapter = {
  name: "mcp",
  actions: { call: callTool, "call-tool": callTool, "list-tools": listTools },
};
