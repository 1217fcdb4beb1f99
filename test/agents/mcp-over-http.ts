import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { modernServer } from "../fixtures/mcp-2026-server.mjs";
import { serve } from "./support.ts";

/** A server of the 2026-07-28 revision, on loopback until the test ends. */
export async function overHttp() {
  const server = modernServer();
  const handler = createMcpHandler(server.create, { legacy: "reject" });
  const outage = { requests: 0 };
  const { url } = await serve(async ({ method, headers, body, socket }, response) => {
    if (outage.requests-- > 0) return void socket.destroy();
    const reply = await handler.fetch(new Request(url, { method, headers, body: body || undefined }));
    response.writeHead(reply.status, Object.fromEntries(reply.headers));
    await pipeline(Readable.from(reply.body ?? []), response).catch(() => undefined);
  });
  return { ...server, url, outage };
}
