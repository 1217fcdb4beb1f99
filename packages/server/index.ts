export { mcpHandler } from "./mcp/handler.ts";
export type { McpHandlerOptions } from "./mcp/options.ts";
export { agUiHandler, type AgUiOptions, chatHandler, type ChatOptions } from "./chat/handlers.ts";
export { type ApiOptions, serveApi } from "./serve.ts";
