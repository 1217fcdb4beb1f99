import type { z } from "zod";
import type { RunOptions, StartOptions, Troupe, Workflow } from "#troupe";
import type { Attendant } from "./attendant.ts";
import type { RunCache } from "./run-cache.ts";

/** What every route works with. */
export interface Api {
  troupe: Troupe;
  cache: RunCache;
  workflows: readonly Workflow[];
  start: StartOptions<RunOptions>;
  attendant: Attendant;
  allowBackups: boolean;
}

export interface Call<Query, Body> extends Api {
  /** What stands in the path for `{id}`. */
  id: string;
  query: Query;
  body: Body;
  headers: Headers;
  /** The request's body, for a route that takes a file. */
  bytes: AsyncIterable<Uint8Array> | null;
}

/** One operation. Its schemas check requests, type its handler, and make the OpenAPI document. */
export interface Route<Query = unknown, Body = unknown, Reply = unknown> {
  name: string;
  method: "GET" | "POST";
  /** Below `/api`. */
  path: string;
  summary: string;
  query?: z.ZodType<Query> & Pick<z.ZodObject, "shape">;
  body?: z.ZodType<Body>;
  reply: z.ZodType<Reply>;
  /** Default: 200. */
  status?: 201;
  /** Set if the reply is a stream of server-sent events, each of which fits `reply`. */
  stream?: true;
  /** Set if the body or the reply is a file, and not JSON. */
  file?: "body" | "reply";
  handle(call: Call<Query, Body>): Promise<NoInfer<Reply> | Response>;
}

export const route = <Query, Body, Reply>(definition: Route<Query, Body, Reply>): Route => definition;
