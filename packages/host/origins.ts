import { refusal } from "#actors";
import { type HttpRoute, quote, TroupeError } from "#core";

/** Browsers say where a request comes from, and a page cannot change what they say. Other programs say nothing. */
function comesFromElsewhere({ headers }: Request): boolean {
  const [site, origin] = [headers.get("sec-fetch-site"), headers.get("origin")];
  if (site === "same-origin") return false;
  if (site !== null && site !== "none") return true;
  return origin !== null && origin.replace(/^https?:\/\//, "") !== headers.get("host")?.toLowerCase();
}

const listedBy = ({ allowOrigins }: HttpRoute) => (typeof allowOrigins === "object" ? allowOrigins : []);

const isListed = (route: HttpRoute, { headers }: Request) => listedBy(route).includes(headers.get("origin") ?? "");

export function checkOrigins(route: HttpRoute): void {
  const stray = listedBy(route).find((origin) => !/^[a-z][a-z\d+.-]*:\/\/[a-z\d.:[\]_-]+$/.test(origin));
  if (stray === undefined) return;
  const problem = `allowOrigins takes true, or origins such as "https://app.example.com", not ${quote(stray)}.`;
  throw new TroupeError("INVALID_ARGUMENT", problem);
}

function withCors(response: Response, request: Request): Response {
  // The headers of a redirect or of a fetched response cannot be changed.
  const copy = new Response(response.body, response);
  copy.headers.set("access-control-allow-origin", request.headers.get("origin") ?? "");
  copy.headers.append("vary", "origin");
  return copy;
}

/** The answer to a browser that asks whether its page may use the route, if the route lists that page's origin. */
export function answerPreflight(route: HttpRoute, request: Request): Response | undefined {
  if (!isListed(route, request)) return undefined;
  const headers = {
    "access-control-allow-methods": request.headers.get("access-control-request-method") ?? "",
    "access-control-allow-headers": request.headers.get("access-control-request-headers") ?? "",
  };
  return withCors(new Response(null, { status: 204, headers }), request);
}

/** Any web page that is open on this machine can send requests to loopback, so a route must ask for those. */
export async function handleIfAllowed(route: HttpRoute, request: Request): Promise<Response> {
  if (isListed(route, request)) return withCors(await route.handle(request), request);
  if (route.allowOrigins === true || !comesFromElsewhere(request)) return route.handle(request);
  return refusal(403, "FOREIGN_ORIGIN", "A page from another origin cannot use this route.");
}
