import type { z } from "zod";
import { type Troupe, TroupeError } from "#troupe";
import { conform, quote, readBody, refusal } from "#troupe/internal";
import { replacer } from "./json.ts";
import { openApiDocument } from "./openapi.ts";
import type { Api, Route } from "./route.ts";
import { ROUTES } from "./routes/index.ts";
import type { ApiOptions } from "./serve.ts";
import { RunCache } from "./run-cache.ts";

const MAX_BODY_BYTES = 16 * 1024 * 1024;

const STATUSES: [status: number, codes: RegExp][] = [
  [404, /^UNKNOWN_/],
  [409, /^(ALREADY_ANSWERED|FORK_FORBIDDEN|GRAPH_CHANGED|ID_CONFLICT|RUN_ENDED)$/],
  [410, /^RUN_PRUNED$/],
  [413, /^VALUE_TOO_LARGE$/],
  [503, /^(CLOSED|SERVER_UNREACHABLE|STORE_UNAVAILABLE|TIMEOUT)$/],
  [500, /^(ACCESS_DENIED$|STORE_)/],
];

const HEADERS = { "cache-control": "no-store", "x-content-type-options": "nosniff" };

const json = (value: unknown, status = 200) =>
  new Response(JSON.stringify(value, replacer), {
    status,
    headers: { ...HEADERS, "content-type": "application/json" },
  });

const patternOf = ({ path }: Route) => new RegExp(`^/api${path.replace("{id}", "([^/]+)")}/?$`);

function idIn(segment = ""): string {
  try {
    // URLs cannot hold the ids `.` and `..` as they are, so a tab may go before any. No id holds one.
    return decodeURIComponent(segment).replace(/^\t/, "");
  } catch {
    throw new TroupeError("INVALID_ARGUMENT", `${quote(segment)} is not a well-encoded part of a path.`);
  }
}

const checked = async (schema: z.ZodType | undefined, value: unknown, what: string): Promise<unknown> =>
  schema && conform(schema, value, "INVALID_ARGUMENT", what);

async function perform(api: Api, route: Route, request: Request): Promise<Response> {
  const { pathname, searchParams } = new URL(request.url);
  const id = idIn(patternOf(route).exec(pathname)?.[1]);
  const given = [...searchParams.keys()].map((name) => [name, searchParams.getAll(name).join(",")] as const);
  const query = await checked(route.query, Object.fromEntries(given.filter(([, text]) => text !== "")), "The query");
  const body = route.body && (await checked(route.body, (await readBody(request, MAX_BODY_BYTES)) ?? {}, "The body"));
  try {
    const reply = await route.handle({ ...api, id, query, body, headers: request.headers });
    return reply instanceof Response ? reply : json(reply, route.status);
  } finally {
    if (route.method === "POST") api.cache.forget();
  }
}

/** Answers the requests below `/api`, once they have been let in. */
export function apiOf(troupe: Troupe, options: ApiOptions): (request: Request) => Promise<Response> {
  const { workflows = [], start = {}, onWork = () => undefined } = options;
  const api: Api = { troupe, cache: new RunCache(troupe), workflows, start, onWork };
  const patterns = ROUTES.map((route) => ({ route, pattern: patternOf(route) }));

  return async (request) => {
    const { pathname } = new URL(request.url);
    if (pathname === "/api/openapi.json" && request.method === "GET") return json(openApiDocument());
    const routes = patterns.filter(({ pattern }) => pattern.test(pathname)).map(({ route }) => route);
    if (routes.length === 0) return refusal(404, "NOT_FOUND", "There is no such route. See /api/openapi.json.");
    const route = routes.find(({ method }) => method === request.method);
    const allow = routes.map(({ method }) => method).join(", ");
    if (!route) return refusal(405, "METHOD_NOT_ALLOWED", `This path takes ${allow}.`, { allow });

    return perform(api, route, request).catch((error: unknown) => {
      if (!(error instanceof TroupeError)) throw error;
      const [status = 400] = STATUSES.find(([, codes]) => codes.test(error.code)) ?? [];
      return refusal(status, error.code, error.message, HEADERS);
    });
  };
}
