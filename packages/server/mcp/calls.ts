import { createHash, randomUUID } from "node:crypto";
import { ProtocolError, ProtocolErrorCode } from "@modelcontextprotocol/server";
import { type Run, type RunResult, service, type Troupe, TroupeError } from "#troupe";
import { messageOf, quote, statusIfAny } from "#troupe/internal";
import type { McpServerOptions } from "./options.ts";
import type { ServedTool } from "./tools.ts";

/** One call of a tool. All that is known of it is in its run, so any node can take it up. */
export interface Call {
  /** The secret by which its client names it. */
  taskId: string;
  run: Run;
}

export type FoundCall = Call & { status: RunResult };

const logging = service({ name: "troupe.mcp.logger", create: ({ logger }) => logger });

/**
 * A task's id cannot be had from its run's id, which shows in logs and in the console. And no task's id leads to a run
 * that was started in another way.
 */
const runIdOf = (taskId: string) => `mcp-${createHash("sha256").update(taskId).digest("hex").slice(0, 32)}`;

/** The calls of one server's tools. */
export class Calls {
  readonly #logger;
  #hosting: Promise<void> | undefined;

  constructor(
    private readonly troupe: Troupe,
    readonly tools: ReadonlyMap<string, ServedTool>,
    readonly options: McpServerOptions,
  ) {
    this.#logger = troupe.service(logging);
  }

  /** Hosts the workflows that were made for agents and functions, since the application cannot name them. */
  host(): Promise<void> {
    const made = [...this.tools.values()].filter(({ isWrapped }) => isWrapped).map(({ workflow }) => workflow);
    if (made.length === 0) return Promise.resolve();
    return (this.#hosting ??= this.troupe.host(...made).catch((error: unknown) => {
      this.#hosting = undefined;
      throw error;
    }));
  }

  toolNamed(name: string): ServedTool {
    const tool = this.tools.get(name);
    if (tool) return tool;
    throw new ProtocolError(ProtocolErrorCode.InvalidParams, `There is no tool ${quote(name)}.`);
  }

  async start(tool: ServedTool, args: unknown, taskId: string = randomUUID()): Promise<Call> {
    const input = await tool.inputFor(args);
    await this.host();
    return {
      taskId,
      run: await this.troupe.start(tool.workflow, input, { ...this.options.start, id: runIdOf(taskId) }),
    };
  }

  /** Whether a run has been stored under this id, even one that has been pruned since. */
  async isTaken(taskId: string): Promise<boolean> {
    return (await statusIfAny(this.troupe.run(runIdOf(taskId)))) !== undefined;
  }

  /** Gives nothing for a call of another server's tools on the same store. */
  async find(taskId: string, among: Iterable<ServedTool> = this.tools.values()): Promise<FoundCall | undefined> {
    await this.host();
    const run = this.troupe.run(runIdOf(taskId));
    const status = await statusIfAny(run);
    const isServed = status && !status.pruned && [...among].some(({ workflow }) => workflow.name === status.workflow);
    return isServed ? { taskId, run, status } : undefined;
  }

  async require(taskId: string, among?: Iterable<ServedTool>): Promise<FoundCall> {
    const call = await this.find(taskId, among);
    if (call) return call;
    throw new ProtocolError(ProtocolErrorCode.InvalidParams, "There is no such task.");
  }

  /** Logs a fault of the server's own, and gives what a client may hear: the cause may name servers and folders. */
  fault(error: unknown): ProtocolError {
    if (error instanceof ProtocolError) return error;
    const code = error instanceof TroupeError ? error.code : "UNEXPECTED";
    if (code !== "CLOSED") this.#logger().error(`An MCP request failed: ${messageOf(error)}`);
    return new ProtocolError(ProtocolErrorCode.InternalError, `${code}: The request failed. The node's log says why.`);
  }
}
