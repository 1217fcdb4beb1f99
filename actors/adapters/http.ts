import type { IncomingMessage } from "node:http";
import { buffer } from "node:stream/consumers";
import { asText, inTurn } from "#actors/common";
import {
  decodeBody,
  parseUrl,
  reveal,
  type SecretValues,
  shownUrl,
  vettedAddresses,
  webAccess,
  webExchange,
} from "#actors/tools";
import { type Context, isPlain, TroupeError } from "#core";
import { limitBytes, NotTextError, parseJson, RepeatedKeyError } from "#io";
import { credentials } from "#models";
import type { ActionCall, Adapter, AdapterContext, Args, Field } from "./adapter.ts";
import { durable, refusal } from "./call.ts";
import { type Guard, inGuardedStep } from "./confirm.ts";
import { inChangeStep } from "./files/staging.ts";
import { locate } from "./files/workspace.ts";

interface Request {
  url: string;
  method?: string;
  query?: Args;
  headers?: Args;
  body?: unknown;
  timeoutMs?: number;
  maxBytes?: number;
}

interface Reply {
  status: number;
  headers: IncomingMessage["headers"];
  body: AsyncIterable<Uint8Array>;
  redact: (text: string) => string;
  /** The error for a status that is no success. */
  failure: (text?: string) => Error;
}

const ADDRESS: Record<string, Field> = {
  url: { type: "string", description: "An http or https URL.", required: true },
  query: { type: "object", description: "Parameters to encode and add to the URL." },
  headers: { type: "object", description: "Text by name." },
  timeoutMs: { type: "number", description: "For the whole exchange.", authorOnly: true },
  maxBytes: { type: "number", description: "The largest reply to take.", authorOnly: true },
};

/** Text by name, or `{ credential }` for a secret of the node, which only a workflow's author may name. */
export function secretValues(given: Args = {}, { byModel }: ActionCall): SecretValues {
  const present = Object.entries(given).filter(([, value]) => value !== undefined && value !== null);
  const entries = present.map(([name, value]) => {
    if (!isPlain(value)) return [name, asText(value)];
    if (byModel || typeof value.credential !== "string") throw refusal("INVALID_INPUT", `${name} must be text.`);
    return [name, value];
  });
  return Object.fromEntries(entries) as SecretValues;
}

const isSuccess = ({ status }: Reply) => status >= 200 && status < 300;

function textOf(bytes: Buffer, contentType: string, reply: Reply): string {
  try {
    return decodeBody(bytes, contentType);
  } catch (error) {
    if (!(error instanceof NotTextError)) throw error;
    // The status of a failure says more than its body could.
    if (!isSuccess(reply)) return error.message;
    throw refusal("INVALID_OUTPUT", `${error.message} Save it with utility.download, and read the file.`);
  }
}

/** A body that is no JSON, whatever its type says, stays text. */
function dataOf(text: string): unknown {
  try {
    return parseJson(text);
  } catch (error) {
    if (!(error instanceof RepeatedKeyError)) return text;
    throw refusal("INVALID_OUTPUT", `The reply's JSON is ambiguous. ${error.message}.`);
  }
}

async function send<T>(
  request: Request & { maxBytes: number },
  [ctx, call, { key, signal }]: [Context, ActionCall, AdapterContext],
  read: (reply: Reply) => Promise<T>,
): Promise<T> {
  const { query = {}, body, timeoutMs, maxBytes } = request;
  const method = request.method?.toUpperCase() ?? (body === undefined ? "GET" : "POST");
  const url = parseUrl(request.url);
  for (const [name, value] of Object.entries(query)) {
    for (const each of [value ?? []].flat()) url.searchParams.append(name, asText(each));
  }
  const { values, redact } = await reveal(secretValues(request.headers, call), ctx.service(credentials));
  const headers = {
    ...(method !== "GET" && method !== "HEAD" && { "idempotency-key": key }),
    ...(body !== undefined && { "content-type": typeof body === "string" ? "text/plain" : "application/json" }),
    ...Object.fromEntries(Object.entries(values).map(([name, value]) => [name.toLowerCase(), value])),
  };
  const options = {
    ...{ method, headers, timeoutMs, signal, body: body === undefined ? undefined : asText(body) },
    // The author may call a service on this machine. A model must not be talked into it.
    vet: call.byModel ? (next: URL) => vettedAddresses(next, ctx.service(webAccess)) : undefined,
    anyOrigin: Object.keys(values).every((name) => /^(?:accept|user-agent)/i.test(name)) && body === undefined,
  };
  return webExchange(url, options, ({ statusCode: status = 0, headers }, stream) => {
    const failure = (text = "") => {
      const problem = `${method} ${shownUrl(url)} answered ${status}${text.trim() && `: ${text.trim().slice(0, 2000)}`}`;
      return Object.assign(new TroupeError("HTTP_FAILED", problem), { status, body: text });
    };
    const tooLarge = () => new TroupeError("OUTPUT_TOO_LARGE", `The reply is over ${maxBytes} bytes.`);
    return read({ status, headers, body: limitBytes(stream, maxBytes, tooLarge), redact, failure });
  });
}

const stepOf = (method = "request") => `http.${method.toLowerCase()}`;

const guardOf = ({ method, url, query = {} }: Request): Guard => ({
  find() {
    if (method?.toUpperCase() !== "DELETE") return undefined;
    const filters = Object.keys(query).join(", ");
    const action = `DELETE ${shownUrl(parseUrl(url))}${filters && ` (by ${filters})`}`;
    return { action, reason: "It is destructive: an HTTP DELETE." };
  },
});

const requestWith = (method?: string) =>
  durable<Request & { allowFailure?: boolean }>({
    description: `Makes an HTTP ${method ? `${method} ` : ""}request. Gives { status, headers, body }.`,
    fields: {
      ...ADDRESS,
      ...(!method && { method: { type: "string", description: "Default: GET, or POST with a body." } }),
      ...(method !== "GET" && {
        body: { type: ["string", "object", "array"], description: "Data is sent as JSON.", aliases: ["json"] },
      }),
      allowFailure: { type: "boolean", description: "Succeed whatever the status." },
    },
    perform: (args, ctx, call) =>
      inGuardedStep(ctx, call, stepOf(method), args, guardOf({ method, ...args }), (context) =>
        send({ method, maxBytes: 10 * 2 ** 20, ...args }, [ctx, call, context], async (reply) => {
          const { status, redact } = reply;
          const contentType = reply.headers["content-type"] ?? "";
          const text = redact(textOf(await buffer(reply.body), contentType, reply));
          if (!isSuccess(reply) && !args.allowFailure) throw reply.failure(text);
          // A cookie is a secret, and this result is stored.
          const kept = Object.entries(reply.headers).filter(([name]) => name !== "set-cookie");
          const headers = Object.fromEntries(kept.map(([name, value]) => [name, redact(String(value))]));
          return { status, headers, body: /\bjson\b/i.test(contentType) ? dataOf(text) : text };
        }),
      ),
  });

export const http: Adapter = {
  name: "http",
  actions: {
    request: requestWith(),
    ...Object.fromEntries(
      ["GET", "POST", "PUT", "PATCH", "DELETE"].map((name) => [name.toLowerCase(), requestWith(name)]),
    ),
  },
};

export const download = durable<Request & { path: string }>({
  description: "Saves a URL's content as a file. Gives { path, bytes }.",
  fields: {
    ...ADDRESS,
    path: {
      type: "string",
      description: "From the workspace.",
      required: true,
      aliases: ["to", "dest", "destination"],
    },
  },
  perform: (args, ctx, call) =>
    inChangeStep(ctx, call, "utility.download", args, async (context, files) => {
      const file = await locate(context.workspace, args.path);
      const limits = { timeoutMs: 600_000, maxBytes: call.byModel ? 64 * 2 ** 20 : 2 ** 30 };
      return send({ ...limits, ...args }, [ctx, call, context], async (reply) => {
        if (!isSuccess(reply)) throw reply.failure();
        let bytes = 0;
        async function* counted() {
          for await (const chunk of reply.body) {
            bytes += chunk.length;
            yield chunk;
          }
        }
        await inTurn(file.real, () => files.write(file, counted()));
        return [file, { path: args.path, bytes }];
      });
    }),
});
