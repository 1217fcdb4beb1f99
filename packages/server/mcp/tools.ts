import { type Actor, executor, type JsonSchema, type Tool, tool, TroupeError, type Workflow, workflow } from "#troupe";
import { callTool, isAgent, isDefinition, isTool, quote } from "#troupe/internal";
import { conversationTool } from "./conversations.ts";

/** A tool as clients are shown it, and the workflow that a call of it runs. */
export interface ServedTool {
  name: string;
  description: string;
  inputSchema: JsonSchema;
  workflow: Workflow<unknown>;
  /** The workflow was made here, so only a process that serves this tool can host it. */
  isWrapped: boolean;
  /** Gives the run's input, or throws `INVALID_INPUT`. */
  inputFor: (args: unknown) => Promise<unknown>;
}

/** MCP takes dots and longer names than a model's provider does. */
const MCP_NAME = /^[\w.-]{1,128}$/;

const invalid = (problem: string) => new TroupeError("INVALID_ARGUMENT", problem);

const around = (name: string, first: Actor) => workflow(name).start(first).build() as Workflow<unknown>;

function runOf(made: Tool, name: string): Pick<ServedTool, "workflow" | "isWrapped" | "inputFor"> {
  const { run, approve, timeoutMs, uses = [] } = made.spec;
  if (isAgent(run) && run.needsKey) {
    if (approve) throw invalid(`The MCP tool ${quote(name)} is an agent with key: true, and so takes no approve.`);
    const { first, ...rest } = conversationTool(run, made);
    return { workflow: around(name, first), isWrapped: true, ...rest };
  }
  if (isDefinition(run) && !approve && timeoutMs === undefined) {
    const isWrapped = run.kind !== "workflow";
    return { workflow: isWrapped ? around(name, run) : (run as Workflow<unknown>), isWrapped, inputFor: made.accept };
  }
  const caller = executor({
    id: `${name}-call`,
    uses: typeof run === "function" ? uses : [run],
    execute: (args: unknown, ctx) => callTool(ctx, made, args),
  });
  // The run parses the arguments itself, and a schema need not accept its own output.
  return { workflow: around(name, caller), isWrapped: true, inputFor: (args) => made.accept(args).then(() => args) };
}

function serve(given: Actor | Tool): ServedTool {
  if (!isTool(given) && !isDefinition(given))
    throw invalid("An MCP tool must be a built workflow, an agent, an executor, or what tool() gives.");
  const made = isTool(given) ? given : tool(given as Actor<unknown>);
  const name = !isTool(given) && MCP_NAME.test(given.id) ? given.id : made.name;
  // Providers refuse a schema that names its dialect, but an MCP client would read an older one as 2020-12.
  const written = made.spec.parameters ?? made.spec.input;
  const dialect = written && "$schema" in written && { $schema: written.$schema };
  return { name, description: made.description, inputSchema: { ...dialect, ...made.parameters }, ...runOf(made, name) };
}

/** By name. */
export function servedTools(given: readonly (Actor | Tool)[] = []): Map<string, ServedTool> {
  if (given.length === 0) throw invalid("An MCP server needs tools: a list of workflows or agents.");
  const tools = new Map<string, ServedTool>();
  for (const served of given.map(serve)) {
    if (tools.has(served.name))
      throw invalid(`Two MCP tools are named ${quote(served.name)}. Rename one with tool(actor, { name }).`);
    tools.set(served.name, served);
  }
  return tools;
}
