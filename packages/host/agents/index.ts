export { agent } from "#actors/agents";
export type {
  Agent,
  AgentInput,
  AgentOptions,
  AgentReview,
  Checks,
  FromParams,
  Judge,
  Validation,
} from "#actors/agents";
export { httpTool, mcp, tool, webFetch, webSearch } from "#actors/tools";
export type {
  HostResolver,
  HttpToolOptions,
  McpOptions,
  SearchResult,
  SecretValue,
  Tool,
  ToolContext,
  ToolModule,
  ToolOptions,
  Toolset,
  ToolSource,
  WebFetchOptions,
  WebSearchOptions,
} from "#actors/tools";
export { loadTools } from "./load-tools.ts";
