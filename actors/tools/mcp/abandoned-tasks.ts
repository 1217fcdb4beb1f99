import { type Context, messageOf, ownWork, runWatcher, service } from "#core";
import { mcpClients } from "./clients.ts";
import type { Call, McpServer, Task } from "./connection.ts";

/** No handler runs when a sleeping run is cancelled, so the node that last asked about a task watches its run. */

/** A node is not told when another has finished the call, so its watch must end by itself. */
const WATCH_MS = 86_400_000;

/** What ends each watch. */
const watches = service<Map<string, () => void>>({
  name: "troupe.mcp.watches",
  create: () => new Map(),
  close: (all) => all.forEach((stop) => stop()),
});

const keyOf = (ctx: Context, { name }: McpServer, { id, session }: Task) =>
  JSON.stringify([ctx.runId, name, session?.id, id]);

export function stopWatching(ctx: Context, server: McpServer, { task }: Call): void {
  if (task) ctx.service(watches).get(keyOf(ctx, server, task))?.();
}

/** Cancels the call's task at its server, unless it is that of the run from which this one was forked. It never throws. */
export async function cancelTask(ctx: Context, server: McpServer, call: Call): Promise<void> {
  const { task, begunBy } = call;
  if (!task || begunBy !== ctx.runId) return;
  stopWatching(ctx, server, call);
  try {
    await ctx.service(mcpClients).cancel(server, { ...call, task });
  } catch (error) {
    ctx.log.warn({ server: server.name }, `A task was not cancelled. ${messageOf(error)}`);
  }
}

/** Cancels the call's task if its run, or its keyed actor's message, fails or is cancelled or stopped. */
export function cancelIfAbandoned(ctx: Context, server: McpServer, call: Call): void {
  const { task, begunBy } = call;
  if (!task || begunBy !== ctx.runId) return;
  const [all, key] = [ctx.service(watches), keyOf(ctx, server, task)];
  const unwatch = ctx.service(runWatcher).onFailure(ownWork(ctx), () => void cancelTask(ctx, server, call));
  const timer = setTimeout(stop, WATCH_MS).unref();
  function stop() {
    clearTimeout(timer);
    unwatch();
    all.delete(key);
  }
  all.get(key)?.();
  all.set(key, stop);
}
