import type { Actor, RunOptions, StartOptions, Tool } from "#troupe";
import { host, type OptionRules } from "#troupe/internal";

export interface McpServerOptions {
  /** Workflows, agents and executors, or what `tool()` makes of them. */
  tools: readonly (Actor | Tool)[];
  /** What clients call this server. Default: `troupe`. */
  name?: string;
  /** Tells a client's model how to use the tools. */
  instructions?: string;
  /** For the runs that calls start, such as a `budget`. */
  start?: Omit<StartOptions<RunOptions>, "id">;
}

export interface McpHandlerOptions extends McpServerOptions {
  /** Requests must carry it as `Authorization: Bearer TOKEN`. */
  token?: string;
  /** For an application with its own access check: the host names that it is reached by, beside localhost. */
  hosts?: readonly string[];
}

export const HANDLER_OPTIONS: OptionRules<McpHandlerOptions> = {
  tools: "list",
  name: "string",
  instructions: "string",
  start: host.startOptions,
  token: "string",
  hosts: "list",
};

/** The most that one request may hold. */
export const MAX_MESSAGE_BYTES = 16 * 1024 * 1024;
