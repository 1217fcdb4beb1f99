import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import { Client as OldClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as OldTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { mcpHandler } from "troupe/server";
import { expect, onTestFinished } from "vitest";
import { newStore } from "../support/stores.ts";
import { add, ask, broken, echo, slow } from "./tools.mjs";

export const WORKFLOWS = [add, ask, broken, echo, slow];
export const accept = (content) => ({ action: "accept", content });
export const textOf = ({ content }) => content.map(({ text }) => text).join("\n");

/** Two nodes that serve the tools on loopback. `fetch` gives each request to the other one, as a load balancer does. */
export async function servers({ backend = "embedded", tools = WORKFLOWS, settings = {}, ...options } = {}) {
  const store = newStore(backend);
  const nodes = [];
  for (let count = 0; count < 2; count++) {
    const node = await store.node(WORKFLOWS, { http: 0, ...settings });
    node.serve({ method: "*", path: "/mcp", handle: mcpHandler(node, { tools, ...options }) });
    nodes.push(node);
  }
  const urls = nodes.map(({ http }) => `${http.url}/mcp`);
  let turn = 0;
  const [troupe] = nodes;
  /** The newest run, once it has this status. */
  async function runThatIs(status) {
    await expect.poll(async () => (await troupe.runs())[0]?.status).toBe(status);
    return troupe.run((await troupe.runs())[0].id);
  }
  return { store, troupe, nodes, url: urls[0], fetch: (_, init) => fetch(urls[turn++ % urls.length], init), runThatIs };
}

/** A real client of this major version. `answer` fills in forms, and `tasks` makes version 2 declare them. */
export async function connect(major, { url, fetch, transport, sessionId }, { answer, tasks = false } = {}) {
  const info = { name: "test", version: "1" };
  const capabilities = answer ? { elicitation: { form: {} } } : {};
  const extension = new TasksClientExtension();
  const client =
    major === 1
      ? new OldClient(info, { capabilities })
      : new Client(info, { capabilities, versionNegotiation: { mode: "auto" }, extensions: tasks ? [extension] : [] });
  if (answer)
    client.setRequestHandler(major === 1 ? ElicitRequestSchema : "elicitation/create", ({ params }) => answer(params));
  const Transport = major === 1 ? OldTransport : StreamableHTTPClientTransport;
  await client.connect(transport ?? new Transport(new URL(url), { fetch, sessionId }));
  onTestFinished(() => client.close());
  if (major === 2) expect(client.getNegotiatedProtocolVersion()).toBe("2026-07-28");
  const call = (name, args = {}, options = undefined) =>
    client.callTool({ name, arguments: args }, ...(major === 1 ? [undefined, options] : [options]));
  return { client, call, tasks: major === 1 ? client.experimental.tasks : extension };
}
