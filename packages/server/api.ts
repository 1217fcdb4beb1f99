import { type Context, Hono } from "hono";
import type { z } from "zod";
import { type Troupe, TroupeError } from "#troupe";
import { conform, inDomain, quote, readBody, refusal } from "#troupe/internal";
import { Attendant } from "./attendant.ts";
import { replacer } from "./json.ts";
import { openApiDocument } from "./openapi.ts";
import type { Api, Route } from "./route.ts";
import { ROUTES } from "./routes/index.ts";
import type { ApiOptions } from "./serve.ts";
import { RunCache } from "./run-cache.ts";

const MAX_BODY_BYTES = 16 * 1024 * 1024;

const STATUSES: [status: number, codes: RegExp][] = [
  [404, /^UNKNOWN_/],
  [
    409,
    /^(ALREADY_ANSWERED|EDIT_CHANGED|FORK_FORBIDDEN|GRAPH_CHANGED|ID_CONFLICT|NOT_FAILED|RUN_ENDED|RUN_IN_USE|STORE_NOT_EMPTY)$/,
  ],
  [410, /^RUN_PRUNED$/],
  [413, /^VALUE_TOO_LARGE$/],
  [503, /^(CLOSED|NO_JETSTREAM|RESTORE_UNFINISHED|SERVER_UNREACHABLE|STORE_UNAVAILABLE|TIMEOUT|TLS_FAILED)$/],
  [500, /^(ACCESS_DENIED$|STORE_)/],
];

const HEADERS = { "cache-control": "no-store", "x-content-type-options": "nosniff" };

const json = (value: unknown, status = 200) =>
  new Response(JSON.stringify(value, replacer), {
    status,
    headers: { ...HEADERS, "content-type": "application/json" },
  });

function idIn({ req }: Context): string {
  try {
    // Hono would pass a broken escape on as it is.
    decodeURIComponent(req.path);
  } catch {
    throw new TroupeError("INVALID_ARGUMENT", `${quote(req.path)} is not a well-encoded path.`);
  }
  // URLs cannot hold the ids `.` and `..` as they are, so a tab may go before any. No id holds one.
  return req.param("id")?.replace(/^\t/, "") ?? "";
}

const checked = async (schema: z.ZodType | undefined, value: unknown, what: string): Promise<unknown> =>
  schema && conform(schema, value, "INVALID_ARGUMENT", what);

/** A parameter that is repeated is a list with commas between. A tag may hold a comma, but no line break. */
const joined = (name: string, values: string[]) => values.join(name === "tag" ? "\n" : ",");

/** Gives the API of the store in a domain, or else this one. */
function apisFrom(own: Api): (domain: string | null) => Promise<Api> {
  const visited = new Map<string, Api>();
  return async (domain) => {
    if (!domain) return own;
    const known = visited.get(domain);
    if (known) return known;
    const troupe = await inDomain(own.troupe, domain);
    const api =
      troupe === own.troupe
        ? own
        : { ...own, troupe, cache: new RunCache(troupe), attendant: new Attendant(undefined) };
    visited.set(domain, api);
    return api;
  };
}

async function perform(
  apiIn: ReturnType<typeof apisFrom>,
  route: Route,
  id: string,
  request: Request,
): Promise<Response> {
  const { searchParams } = new URL(request.url);
  const api = await apiIn(searchParams.get("domain"));
  searchParams.delete("domain");
  const given = [...searchParams.keys()].map((name) => [name, joined(name, searchParams.getAll(name))] as const);
  const query = await checked(route.query, Object.fromEntries(given.filter(([, text]) => text !== "")), "The query");
  const body = route.body && (await checked(route.body, (await readBody(request, MAX_BODY_BYTES)) ?? {}, "The body"));
  try {
    const reply = await route.handle({ ...api, id, query, body, headers: request.headers, bytes: request.body });
    return reply instanceof Response ? reply : json(reply, route.status);
  } finally {
    if (route.method === "POST") api.cache.forget();
  }
}

/** Answers the requests below `/api`, once they have been let in. */
export function apiOf(troupe: Troupe, options: ApiOptions): Hono {
  const { workflows = [], start = {}, onWork, allowBackups = false } = options;
  const [cache, attendant] = [new RunCache(troupe), new Attendant(onWork)];
  const apiIn = apisFrom({ troupe, cache, attendant, workflows, start, allowBackups });
  const app = new Hono({ getPath: ({ url }) => new URL(url).pathname.replace(/\/$/, "") });
  app.get("/api/openapi.json", () => json(openApiDocument()));
  for (const path of new Set(ROUTES.map((route) => route.path))) {
    const routes = ROUTES.filter((route) => route.path === path);
    const allow = routes.map(({ method }) => method).join(", ");
    // By path alone, since Hono has no 405, and would answer HEAD by opening a stream that nobody ends.
    app.all(`/api${path.replace("{id}", ":id")}`, (c) => {
      const route = routes.find(({ method }) => method === c.req.method);
      if (route) return perform(apiIn, route, idIn(c), c.req.raw);
      return refusal(405, "METHOD_NOT_ALLOWED", `This path takes ${allow}.`, { allow });
    });
  }
  app.notFound(() => refusal(404, "NOT_FOUND", "There is no such route. See /api/openapi.json."));
  return app.onError((error) => {
    if (!(error instanceof TroupeError)) throw error;
    const [status = 400] = STATUSES.find(([, codes]) => codes.test(error.code)) ?? [];
    return refusal(status, error.code, error.message, HEADERS);
  });
}
