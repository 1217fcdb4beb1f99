import { reviewAvailable } from "#actors/agents";
import { invalid } from "#actors/common";
import { allowedHost, mcpAllowed, nodeTools, type ToolModule, type WebAccess, webAccess } from "#actors/tools";
import { isObject, type OptionRules, provide, type Provision } from "#core";

export interface AgentRunOptions {
  /** False takes a review's fallback where it would ask a person. */
  review?: boolean;
  /** False connects to no MCP server. */
  mcp?: boolean;
}

/** On a node, `review` and `mcp` bind every run. */
export interface AgentSettings extends AgentRunOptions, WebAccess {
  /** Functions and tools by name, for agents and files that name them. */
  tools?: ToolModule;
}

export const AGENT_RUN_OPTIONS: OptionRules<AgentRunOptions> = { review: "boolean", mcp: "boolean" };

export const AGENT_SETTINGS: OptionRules<AgentSettings> = {
  ...AGENT_RUN_OPTIONS,
  tools: "any",
  allowHosts: ["list", "string"],
  resolveHost: "function",
};

export function agentServices(settings: AgentSettings): Provision[] {
  const { review = true, mcp = true, tools = {}, allowHosts = [], resolveHost } = settings;
  if (!isObject(tools)) throw invalid("tools must hold functions or tools by name. loadTools(file) reads a module's.");
  const hosts = [allowHosts].flat();
  hosts.forEach(allowedHost);
  return [
    provide(reviewAvailable, review),
    provide(mcpAllowed, mcp),
    provide(nodeTools, tools),
    provide(webAccess, { allowHosts: hosts, resolveHost }),
  ];
}
