import type { Connection, Endpoint } from "./connection.ts";
import { Link } from "./link.ts";
import { listAll, type ListedTool, toMcpTool } from "./listing.ts";
import { Calls2025 } from "./revision-2025.ts";
import { call2026 } from "./revision-2026.ts";

/** MCP as it is specified, in whichever revision the server speaks. `closing` ends a handshake that is still under way. */
export async function connectStandard(endpoint: Endpoint, closing: AbortSignal): Promise<Connection> {
  const link = await Link.open(endpoint, closing);
  const older = link.client.getProtocolEra() === "modern" ? undefined : new Calls2025(link);
  let listed: ListedTool[] | undefined;
  const list = async (signal: AbortSignal | undefined) =>
    (listed = await listAll((cursor) => link.request("tools/list", { cursor }, { signal })));
  // A tool's entry says whether it needs a task, or in 2026 which of its arguments go in headers too.
  const needsEntry = !older || link.client.getServerCapabilities()?.tasks !== undefined;

  return {
    get alive() {
      return link.alive;
    },
    list: async (signal) => (await list(signal)).map(toMcpTool),
    async call(call, options) {
      const tools = listed ?? (needsEntry ? await list(options.signal) : []);
      const entry = tools.find(({ name }) => name === call.tool) ?? { name: call.tool };
      return older ? older.advance(call, entry, options) : call2026(link, call, entry, options);
    },
    async cancel(call, signal) {
      // A new process may have given the id to another task.
      if (call.task.process !== undefined && call.task.process !== link.id) return;
      await (older ? older.cancel(call, signal) : link.send({ signal }, (all) => link.tasks.cancel(call.task.id, all)));
    },
    async close() {
      await older?.close();
      await link.close();
    },
  };
}
