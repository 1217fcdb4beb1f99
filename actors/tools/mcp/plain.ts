import { isPlain } from "#core";
import { parseJson } from "#io";
import { bodyOf, parseUrl, webRequest } from "../web/request.ts";
import type { Connection, Endpoint } from "./connection.ts";
import { listAll, toMcpTool } from "./listing.ts";
import { withBareNumbers } from "./long-arguments.ts";

function firstTextOf(result: unknown): unknown {
  if (!isPlain(result) || !Array.isArray(result.content)) return result;
  return { ...result, content: result.content.filter((part) => isPlain(part) && part.type === "text").slice(0, 1) };
}

/** The dialect `plain`: MCP's results over bare HTTP, with no handshake. */
export function connectPlain({ url: base = "", values, timeoutMs }: Endpoint): Connection {
  async function post(path: string, payload: object | undefined, signal: AbortSignal | undefined): Promise<string> {
    const url = parseUrl(base);
    url.pathname = url.pathname.replace(/\/?$/, path);
    const headers = { "content-type": "application/json", ...values };
    const body = payload && withBareNumbers(JSON.stringify(payload));
    const response = await webRequest(url, { method: "POST", headers, body, signal, timeoutMs });
    return bodyOf(url, response, (text) => text);
  }
  return {
    alive: true,
    async list(signal) {
      // A long number in a tool's schema is a bound, which must stay a number.
      const page = async (cursor?: string): Promise<unknown> =>
        JSON.parse(await post("/tools/list", cursor === undefined ? undefined : { cursor }, signal));
      return (await listAll(page)).map(toMcpTool);
    },
    call: async ({ tool, args }, { signal }) => ({
      result: firstTextOf(parseJson(await post("/tools/call", { name: tool, arguments: args }, signal))),
    }),
    close: async () => undefined,
  };
}
