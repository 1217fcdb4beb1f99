import { finished } from "node:stream/promises";
import { type McpHandlerOptions, mcpHandler } from "#server";
import { isLoopback } from "#server/access";
import { type Executor, loadAll, type Tool, type Troupe, TroupeError, type Workflow } from "#troupe";
import { compareVersions, exportedBy, isAgent, isDefinition, isKeyed, isModule, isTool } from "#troupe/internal";
import type { Cli } from "../cli.ts";
import { type ApiFlags, apiOptionsOf, TOKEN_HINT } from "../console/api-flags.ts";
import { existingFolder } from "../features/adapters.ts";
import { loadOptionsOf, withFeatureFlags } from "../features/index.ts";
import { DRAIN_MS, type NodeFlags, withNodeFlags } from "../flags/node.ts";
import { interruption } from "../interruption.ts";
import { filesOrDefault } from "../source.ts";

interface McpFlags extends NodeFlags, ApiFlags {
  http?: string | true;
}

const DEFAULT_PORT = "7421";
const PATH = "/mcp";

async function loadExported(files: string[], flags: McpFlags): Promise<unknown[]> {
  const exported: unknown[] = [];
  for (const file of files.filter(isModule)) exported.push(...(await exportedBy(file)));
  const data = files.filter((file) => !isModule(file));
  return [...new Set([...exported, ...(await loadAll(data, await loadOptionsOf(flags)))])];
}

/** The agents, and the newest version of each workflow. A `tool()` that is made of one takes its place. */
function toolsAmong(exported: unknown[]): (Workflow | Executor | Tool)[] {
  // A function's tool is exported for an agent to use, and serving it would bypass that agent.
  const made = exported.filter(isTool).filter(({ spec }) => isDefinition(spec.run));
  const definitions = exported.filter(isDefinition);
  const workflows = definitions
    .filter((each) => each.kind === "workflow")
    .sort((a, b) => compareVersions(a.shape.version, b.shape.version));
  const newest = new Map(workflows.map((each) => [each.name, each]));
  const isReplaced = ({ id }: { id: string }) => made.some(({ spec: { run } }) => isDefinition(run) && run.id === id);
  return [...[...newest.values(), ...definitions.filter(isAgent)].filter((each) => !isReplaced(each)), ...made];
}

function serveHttp({ output }: Cli, troupe: Troupe, options: McpHandlerOptions): void {
  const { host = "" } = troupe.http ?? {};
  if (options.token === undefined && !isLoopback(host))
    throw new TroupeError("TOKEN_REQUIRED", `MCP needs a token on ${host}, which is not loopback. ${TOKEN_HINT}`);
  troupe.serve({ method: "*", path: PATH, handle: mcpHandler(troupe, options) });
  output.note("The MCP server is ready. Ctrl-C stops it.");
}

async function serve(cli: Cli, named: string[], flags: McpFlags): Promise<void> {
  const { output, store } = cli;
  const files = filesOrDefault(named);
  const exported = await loadExported(files, flags);
  const tools = toolsAmong(exported);
  if (tools.length === 0)
    throw new TroupeError("INVALID_MODULE", `No workflow or agent is exported by ${files.join(", ")}.`);
  const hosted = [...new Set(exported.map((each) => (isTool(each) ? each.spec.run : each)))]
    .filter(isDefinition)
    .filter((each) => each.kind === "workflow" || isKeyed(each));
  const { token, start } = apiOptionsOf(hosted, tools.length === 1 ? files : [], flags);

  const http = flags.http === true ? DEFAULT_PORT : flags.http;
  const troupe = await store.open(flags, {
    serving: { http, triggers: false, workspace: existingFolder(flags.workspace) },
  });
  const interrupted = interruption();
  if (troupe.http) {
    serveHttp(cli, troupe, { tools, start, token });
    await troupe.host(...hosted);
    const url = troupe.http.url + PATH;
    output.result({ url, http: troupe.http }, () => url);
    await interrupted;
    return store.close({ graceMs: DRAIN_MS });
  }

  await troupe.host(...hosted);
  const { serveLines } = await import("#server/mcp/stdio");
  const write = (message: object) => output.item(message, () => JSON.stringify(message));
  const server = await serveLines(troupe, { tools, start }, process.stdin, write);
  await Promise.race([interrupted, finished(process.stdin).catch(() => undefined)]);
  // A client kills a server that does not leave soon after its input ends, so steps get only the usual second.
  await server.close();
}

export function mcp(cli: Cli): void {
  withFeatureFlags(withNodeFlags(cli.command("mcp")))
    .description("serve workflows and agents as MCP tools, on stdio or over HTTP, until stopped")
    .argument("[file...]", "modules that export workflows or agents, or data files (default: workflow.ts)")
    .option("--http [address]", `serve ${PATH} on PORT or HOST:PORT (default: 127.0.0.1:${DEFAULT_PORT})`)
    .option("--http-token <text>", "what requests over HTTP must carry; needed off loopback (TROUPE_HTTP_TOKEN)")
    .action((files: string[], flags: McpFlags) => serve(cli, files, flags));
}
