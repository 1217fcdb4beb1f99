import { Option } from "commander";
import { loadTools } from "#troupe";
import { absolute, repeated } from "../flags/values.ts";
import type { Feature } from "./feature.ts";

export interface AgentFlags {
  mcp?: boolean;
  review?: boolean;
  allowHost?: string[];
  tools?: string;
}

const switches = ({ mcp, review }: AgentFlags) => ({
  ...(mcp === false && { mcp }),
  ...(review === false && { review }),
});

const toolsOf = async ({ tools }: AgentFlags) => (tools === undefined ? undefined : loadTools(tools));

export const agents: Feature<AgentFlags> = {
  node: [
    new Option("--tools <module>", "a module whose named exports are tools").argParser(absolute),
    new Option("--no-mcp", "connect to no MCP server"),
    new Option("--allow-host <host>", "a private host that web fetch may reach; repeatable").argParser(repeated),
    new Option("--no-review", "take the review gate's fallback instead of asking a person"),
  ],
  openOptions: async (flags) => ({
    ...switches(flags),
    allowHosts: flags.allowHost,
    tools: await toolsOf(flags),
  }),
  runOptions: switches,
  loadOptions: async (flags) => ({ tools: await toolsOf(flags) }),
};
