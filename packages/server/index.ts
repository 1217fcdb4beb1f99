export { mcpHandler } from "./mcp/handler.ts";
export type { McpHandlerOptions } from "./mcp/options.ts";
export { type ApiOptions, serveApi } from "./serve.ts";
