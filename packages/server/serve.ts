import type { Hono } from "hono";
import { type Run, type RunOptions, type StartOptions, type Troupe, TroupeError, type Workflow } from "#troupe";
import { checkOptions, host, type OptionRules, refuseUnauthorized } from "#troupe/internal";
import { checkToken, isLoopback, refuseForeignHost } from "./access.ts";
import { PAGE_PATHS, servePage } from "./page.ts";

export interface ApiOptions {
  /** Requests must carry it as `Authorization: Bearer TOKEN`. Any address but loopback needs one. */
  token?: string;
  /** The workflows that requests may start. */
  workflows?: readonly Workflow[];
  /** For the runs that they start, such as `options`. A request can replace `params` and `budget`. */
  start?: StartOptions<RunOptions>;
  /**
   * Told when a request has given a run work to do: by an answer, a signal, a resume, a retry or a fork. The request does
   * not wait for it. If it fails, its error is shown as the reason why that run has no node.
   */
  onWork?: (run: Run) => unknown;
  /** Lets requests back the whole store up, and restore an empty one. Default: false. */
  allowBackups?: boolean;
  /** Takes the routes away again. */
  signal?: AbortSignal;
}

const OPTIONS: OptionRules<ApiOptions> = {
  token: "string",
  workflows: "list",
  start: host.startOptions,
  onWork: "function",
  allowBackups: "boolean",
  signal: "object",
};

/** Serves the HTTP API under `/api`, and the console at `/`, where `troupe` was opened to serve `http`. */
export function serveApi(troupe: Troupe, options: ApiOptions = {}): void {
  checkOptions("serveApi()", options, OPTIONS);
  const { token, signal } = options;
  if (token !== undefined) checkToken(token);
  else if (troupe.http && !isLoopback(troupe.http.host)) {
    throw new TroupeError("TOKEN_REQUIRED", `The API needs a token on ${troupe.http.host}, which is not loopback.`);
  }

  // A node that nobody asks does not pay for the schemas.
  let api: Promise<Hono> | undefined;
  const answer = async (request: Request) =>
    (await (api ??= import("./api.ts").then(({ apiOf }) => apiOf(troupe, options)))).fetch(request);

  const refuse = (request: Request) =>
    token === undefined ? refuseForeignHost(request, token) : refuseUnauthorized(request, token);
  troupe.serve({ method: "*", path: "/api/*", handle: (request) => refuse(request) ?? answer(request) }, signal);
  for (const path of PAGE_PATHS) {
    for (const method of ["GET", "HEAD"]) {
      // A link from anywhere may lead to the page, which holds no data.
      troupe.serve({ method, path, allowOrigins: true, handle: (request) => servePage(request, token) }, signal);
    }
  }
}
