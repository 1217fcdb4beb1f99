import { invalid } from "#actors/common";
import { isDefinition, isPlain, quote, service, type Context, TroupeError, type Actor } from "#core";
import { type AiSdkTools, fromAiSdk, isAiSdkTool, isAiSdkTools } from "./ai-sdk.ts";
import { isTool, isToolset, type Tool, tool, type ToolContext, toolName, type Toolset } from "./tool.ts";

/** What `--tools MODULE` exports, by name: functions, tools and AI SDK tools. Anything else in it is ignored. */
export type ToolModule = Readonly<Record<string, unknown>>;

export const nodeTools = service<ToolModule>({ name: "troupe.tools", create: () => ({}) });

/** The tool that a module exports under this name, or that has this name. */
export function toolIn(module: ToolModule, name: string): Tool | undefined {
  const named = (each: unknown) => isTool(each) && each.name === name;
  const found = Object.hasOwn(module, name) ? module[name] : Object.values(module).find(named);
  if (isTool(found)) return found;
  if (isDefinition(found)) return tool(found, { name: toolName(name) });
  if (isPlain(found) && typeof found.execute === "function" && isAiSdkTool(found))
    return [fromAiSdk(toolName(name), found)].find(isTool);
  if (typeof found !== "function") return undefined;
  return tool({ name: toolName(name), run: found as (args: unknown, ctx: ToolContext) => unknown });
}

/** A tool; an executor, agent or workflow; a server's tools; AI SDK tools by name; or the name of one of the node's. */
export type ToolSource = Tool | Actor | Toolset | AiSdkTools | string;

/** What needs no running node to become a tool. */
export function prepareTool(source: ToolSource): (Tool | Toolset | string)[] {
  if (typeof source === "string" || isTool(source) || isToolset(source)) return [source];
  if (isDefinition(source)) return [tool(source)];
  if (isAiSdkTools(source)) return Object.entries(source).map(([name, each]) => fromAiSdk(name, each));
  if (isAiSdkTool(source)) throw invalid("An AI SDK tool has no name of its own. Give it one: tools: [{ weather }].");
  const hint = isPlain(source) && "run" in source ? " Wrap it: tool({ ... })." : "";
  throw invalid(
    `A tool must be made by tool(), or be an executor, an agent, a built workflow, an MCP server or an object of AI SDK tools.${hint}`,
  );
}

export function checkDistinct(tools: readonly Tool[]): void {
  const names = new Set<string>();
  for (const { name } of tools) {
    if (names.has(name)) throw invalid(`Two tools are named ${quote(name)}.`);
    names.add(name);
  }
}

export async function gatherTools(ctx: Context, sources: readonly ToolSource[]): Promise<Tool[]> {
  const lists = sources.flatMap(prepareTool).map(async (source) => {
    if (typeof source !== "string") return isTool(source) ? [source] : source.tools(ctx);
    const found = toolIn(ctx.service(nodeTools), source);
    if (found) return [found];
    throw new TroupeError("UNKNOWN_TOOL", `This node has no tool ${quote(source)}. Give it one with --tools MODULE.`);
  });
  const tools = (await Promise.all(lists)).flat();
  checkDistinct(tools);
  return tools;
}
