import { readBody, refuseUnauthorized } from "#actors";
import { hasCode, type HttpRoute, messageOf } from "#core";
import { isMapping } from "#formats/common";
import type { Engine } from "./engine.ts";

const MAX_BODY_BYTES = 4 * 2 ** 20;
const DOCUMENTS = ["workflow", "mapping", "resources", "externalResources", "secrets"];

const refused = (status: number, error: string) => Response.json({ error }, { status });
const done = () => new Response(null, { status: 204 });

async function deploy(engine: Engine, request: Request): Promise<Response> {
  let body: unknown;
  try {
    // It is JSON, whatever its sender calls it.
    const headers = new Headers(request.headers);
    headers.set("content-type", "application/json");
    body = await readBody(new Request(request, { headers }), MAX_BODY_BYTES);
  } catch (error) {
    if (hasCode(error, "VALUE_TOO_LARGE")) return refused(413, messageOf(error));
    if (!hasCode(error, "INVALID_INPUT")) throw error;
    return new Response(messageOf(error), { status: 400 });
  }
  if (!isMapping(body) || !body.workflow) return refused(400, "workflow required");
  // Text would be taken for the path of a file on this node.
  const wrong = DOCUMENTS.find((name) => !isMapping(body[name] ?? {}));
  if (wrong) return refused(400, `${wrong} must be an object`);
  try {
    await engine.deploy(Object.fromEntries(DOCUMENTS.map((name) => [name, body[name] ?? undefined])));
    return done();
  } catch (error) {
    return refused(422, `deploy failed: ${messageOf(error)}`);
  }
}

/** The routes of a ForestHub engine. With no secret, nobody is let in. */
export function routesOf(engine: Engine, secret: string): HttpRoute[] {
  const guarded = (method: string, path: string, handle: HttpRoute["handle"]): HttpRoute => ({
    method,
    path,
    handle: (request) =>
      secret === "" || refuseUnauthorized(request, secret)
        ? new Response("unauthorized", { status: 401, headers: { "www-authenticate": "Bearer" } })
        : handle(request),
  });
  return [
    guarded("POST", "/deploy", (request) => deploy(engine, request)),
    guarded("POST", "/stop", () => engine.stop().then(done)),
    guarded("GET", "/healthz", async () => Response.json({ status: (await engine.status()).status })),
    guarded("GET", "/status", async () => Response.json(await engine.status())),
  ];
}
