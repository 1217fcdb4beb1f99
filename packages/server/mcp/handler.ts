import { type Troupe, TroupeError } from "#troupe";
import { checkOptions, quote, refusal, refuseUnauthorized } from "#troupe/internal";
import { checkToken, isLoopback } from "../access.ts";
import { HANDLER_OPTIONS, type McpHandlerOptions } from "./options.ts";
import { servedTools } from "./tools.ts";

const hostnameOf = (url: string) => (URL.canParse(url) ? new URL(url).hostname.replace(/^\[|\]$/g, "") : "");

function checkHosts(hosts: readonly unknown[]): void {
  for (const name of hosts) {
    if (typeof name === "string" && name !== "" && hostnameOf(`http://${name}`) === name) continue;
    const problem = `hosts takes names such as "app.example.com", with no port, not ${quote(String(name))}.`;
    throw new TroupeError("INVALID_ARGUMENT", problem);
  }
}

/**
 * With no token, a site could point its own name at loopback, and a proxy could bring in the whole network. A proxy's
 * headers alone prove nothing, since Next.js adds them to every request.
 */
function refuseStranger({ headers }: Request, hosts: readonly string[]): Response | undefined {
  const isKnown = (url: string) => isLoopback(hostnameOf(url)) || hosts.includes(hostnameOf(url));
  const listed = (name: string) => (headers.get(name)?.split(",") ?? []).map((each) => each.trim());
  const senders = [...listed("x-forwarded-for"), ...listed("x-real-ip")];
  const isRelayed = hosts.length === 0 && (headers.has("forwarded") || !senders.every(isLoopback));
  if (isRelayed || ![...listed("host"), ...listed("x-forwarded-host")].every((name) => isKnown(`http://${name}`)))
    return refusal(403, "FOREIGN_HOST", "Without a token, this server answers only to localhost and to its `hosts`.");
  if (listed("origin").every(isKnown)) return undefined;
  return refusal(403, "FOREIGN_ORIGIN", "A page from another origin cannot use this route.");
}

/** Serves workflows and agents as MCP tools, over Streamable HTTP. */
export function mcpHandler(troupe: Troupe, options: McpHandlerOptions): (request: Request) => Promise<Response> {
  checkOptions("mcpHandler()", options, HANDLER_OPTIONS);
  const { token, hosts = [] } = options;
  if (token !== undefined) checkToken(token);
  checkHosts(hosts);
  if (options.start && "id" in options.start)
    throw new TroupeError("INVALID_ARGUMENT", "mcpHandler() makes each run's id, so start takes none.");
  const tools = servedTools(options.tools);

  // A node that nobody asks does not pay for the SDK.
  let endpoint: Promise<(request: Request) => Promise<Response>> | undefined;
  return async (request) => {
    const refused = token === undefined ? refuseStranger(request, hosts) : refuseUnauthorized(request, token);
    if (refused) return refused;
    endpoint ??= import("./http.ts").then(({ httpEndpoint }) => httpEndpoint(troupe, tools, options));
    return (await endpoint)(request);
  };
}
