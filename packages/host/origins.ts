import { cors } from "hono/cors";
import { Hono } from "hono/tiny";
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

export const isListed = (route: HttpRoute, headers: Headers) => listedBy(route).includes(headers.get("origin") ?? "");

export function checkOrigins(route: HttpRoute): void {
  const stray = listedBy(route).find((origin) => !/^[a-z][a-z\d+.-]*:\/\/[a-z\d.:[\]_-]+$/.test(origin));
  if (stray === undefined) return;
  const problem = `allowOrigins takes true, or origins such as "https://app.example.com", not ${quote(stray)}.`;
  throw new TroupeError("INVALID_ARGUMENT", problem);
}

/** Also answers a preflight, without the route. */
const withCors = (route: HttpRoute, request: Request) =>
  new Hono()
    .use(
      cors({
        origin: [...listedBy(route)],
        allowMethods: [request.headers.get("access-control-request-method") ?? ""],
      }),
    )
    .all("*", () => route.handle(request))
    .onError((error) => Promise.reject(error))
    .fetch(request);

/** Any web page that is open on this machine can send requests to loopback, so a route must ask for those. */
export async function handleIfAllowed(route: HttpRoute, request: Request): Promise<Response> {
  if (isListed(route, request.headers)) return withCors(route, request);
  if (route.allowOrigins === true || !comesFromElsewhere(request)) return route.handle(request);
  return refusal(403, "FOREIGN_ORIGIN", "A page from another origin cannot use this route.");
}
