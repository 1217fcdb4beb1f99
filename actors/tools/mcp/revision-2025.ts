import { UrlElicitationRequiredError } from "@modelcontextprotocol/client";
import { isPlain } from "#core";
import { type Call, type CallOptions, LOST, type Reply, type Task, ToolFailure } from "./connection.ts";
import { Link, refusalIn } from "./link.ts";
import type { ListedTool } from "./listing.ts";
import { OpenRequests } from "./open-requests.ts";
import { questionIn } from "./questions.ts";
import { lookUp, taskFailure, taskIn } from "./tasks.ts";

const needsTask = ({ execution }: ListedTool) => isPlain(execution) && execution.taskSupport === "required";

/** Calls to a server of the 2025-11-25 revision, or of an earlier one. */
export class Calls2025 {
  readonly #requests = new OpenRequests();
  /** The links of tasks' own sessions, by the request that each holds open. */
  readonly #holding = new Map<string, Link>();

  constructor(private readonly shared: Link) {
    this.#requests.listenTo(shared);
  }

  async advance(call: Call, entry: ListedTool, options: CallOptions): Promise<Reply> {
    const { tool, args, task } = call;
    if (task) return this.#inSession(call, options, (link) => this.#goOn(link, task, call, options));
    if (call.held !== undefined) return this.#requests.answer(call) ? this.#requests.wait(call.held, options) : LOST;
    const params = { name: tool, arguments: args };
    if (needsTask(entry)) return this.#inSession(call, options, (link) => this.#begin(link, params, options));
    try {
      return await this.#requests.start(this.shared, { method: "tools/call", params, tool }, options);
    } catch (error) {
      // A person must visit these pages, and then the call is made again.
      const refusal = refusalIn(error);
      if (!(refusal instanceof UrlElicitationRequiredError) || refusal.elicitations.length === 0) throw error;
      return { unfinished: { questions: Object.fromEntries(refusal.elicitations.map(questionIn).entries()) } };
    }
  }

  async cancel(call: Call & { task: Task }, signal: AbortSignal): Promise<void> {
    await this.#inSession(call, { signal }, async (link) => ({
      result: await link.request("tasks/cancel", { taskId: call.task.id }, { signal }),
    }));
  }

  /**
   * A task belongs to its HTTP session. So each gets a session of its own, which outlives this node, and in which no two
   * nodes' requests can be mistaken for each other.
   */
  async #inSession(
    call: Call,
    { signal }: Pick<CallOptions, "signal">,
    work: (link: Link) => Promise<Reply>,
  ): Promise<Reply> {
    if (!(call.task ?? this.shared).session) return work(this.shared);
    let link = this.#holding.get(call.held ?? "");
    this.#holding.delete(call.held ?? "");
    if (!link)
      this.#requests.listenTo((link = await Link.openSession(this.shared.endpoint, signal, call.task?.session)));
    try {
      const reply = await work(link);
      const { held, task } = "unfinished" in reply ? reply.unfinished : {};
      if (held === undefined) await link.close({ keepSession: task !== undefined });
      else this.#hold(held, link);
      return reply;
    } catch (error) {
      await link.close({ keepSession: !(error instanceof ToolFailure) });
      throw error;
    }
  }

  #hold(held: string, link: Link): void {
    this.#holding.set(held, link);
    this.#requests.whenDropped(held, () => {
      if (this.#holding.delete(held)) void link.close({ keepSession: true });
    });
  }

  async #begin(link: Link, params: object, { signal }: CallOptions): Promise<Reply> {
    const result = await link.request("tools/call", { ...params, task: {} }, { signal });
    return isPlain(result.task) ? { unfinished: { task: taskIn(link, result.task) } } : { result };
  }

  async #goOn(link: Link, task: Task, call: Call, options: CallOptions): Promise<Reply> {
    const { signal, onProgress } = options;
    const params = { taskId: task.id };
    if (call.held !== undefined) {
      if (!this.#requests.answer(call)) {
        // Its question can no longer be answered. The task may be gone too, and must not be another one with its id.
        const found = await lookUp(link, task, signal).catch(() => undefined);
        if (found) await link.request("tasks/cancel", params, { signal }).catch(() => undefined);
        return LOST;
      }
      return withTask(await this.#requests.wait(call.held, options), task);
    }
    const found = await lookUp(link, task, signal);
    if (!found) return LOST;
    if (found.status === "cancelled") throw taskFailure(found);
    if (typeof found.statusMessage === "string") onProgress({ message: found.statusMessage });
    if (found.status === "working") return { unfinished: { task: taskIn(link, found) } };
    // A task's questions come while its result is asked for.
    const request = { method: "tasks/result", params, tool: call.tool, taskId: task.id };
    try {
      return withTask(await this.#requests.start(link, request, options), task);
    } catch (error) {
      throw found.status === "failed" ? taskFailure(found) : error;
    }
  }

  async close(): Promise<void> {
    const links = [...this.#holding.values()];
    this.#holding.clear();
    await Promise.all(links.map((link) => link.close({ keepSession: true })));
  }
}

const withTask = (reply: Reply, task: Task): Reply =>
  "result" in reply || reply.unfinished.lost ? reply : { unfinished: { ...reply.unfinished, task } };
