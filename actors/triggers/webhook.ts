import { createHash, timingSafeEqual } from "node:crypto";
import { invalid } from "#actors/common";
import {
  checkName,
  checkOptions,
  type ErrorCode,
  type OptionRules,
  quote,
  type Trigger,
  type TriggerContext,
  TroupeError,
  wholeNumber,
} from "#core";
import { refusal } from "./refusal.ts";
import { readBody } from "./request-body.ts";
import { trigger } from "./trigger.ts";

export interface WebhookOptions {
  /** Such as `/hooks/orders`. */
  path: string;
  /** What senders give as `Authorization: Bearer`. It may come straight from `process.env`: a missing one is refused. */
  token: string | undefined;
  /** The largest body. Default: 1 MiB. */
  maxBytes?: number;
  /** Default: `webhook:` and the path. */
  id?: string;
}

const OPTIONS: OptionRules<WebhookOptions> = { path: "string", token: "string", maxBytes: wholeNumber(), id: "string" };

const DEFAULT_MAX_BYTES = 2 ** 20;

/** Any other failure is the store's, and worth another try. */
const STATUSES: Record<string, number | undefined> = {
  INVALID_ARGUMENT: 400,
  INVALID_INPUT: 400,
  UNSTORABLE_VALUE: 400,
  VALUE_TOO_LARGE: 413,
  QUEUE_FULL: 429,
} satisfies Partial<Record<ErrorCode, number>>;

/** Hashes have one length, so comparing them does not give away the token's. */
const hashOf = (token: string) => createHash("sha256").update(token).digest();

/** The answer to a request that lacks the token. */
export function refuseUnauthorized(request: Request, token: string): Response | undefined {
  const [, given = ""] = /^Bearer +(.*)$/i.exec(request.headers.get("authorization") ?? "") ?? [];
  if (timingSafeEqual(hashOf(given), hashOf(token))) return undefined;
  const message = given ? "The token is wrong." : 'Send the token as "Authorization: Bearer TOKEN".';
  return refusal(401, "UNAUTHORIZED", message, { "www-authenticate": "Bearer" });
}

/** Fires the request's body, and gives the answer. */
export async function acceptFiring<Event>(
  { fire, log }: Pick<TriggerContext<Event>, "fire" | "log">,
  request: Request,
  maxBytes = DEFAULT_MAX_BYTES,
): Promise<Response> {
  try {
    const id = request.headers.get("idempotency-key") ?? undefined;
    if (id !== undefined) checkName("The Idempotency-Key", id);
    return Response.json(await fire((await readBody(request, maxBytes)) as Event, { id }), { status: 202 });
  } catch (error) {
    if (!(error instanceof TroupeError)) throw error;
    const status = STATUSES[error.code];
    const later = { "retry-after": "5" };
    if (status) return refusal(status, error.code, error.message, status === 429 ? later : {});
    // The cause may name servers and folders, which are not the sender's business.
    log.warn(`A webhook's event was answered with 503: ${error.message}`);
    return refusal(503, "STORE_UNAVAILABLE", "The event may not have been stored. Send it again.", later);
  }
}

/**
 * Fires for each POST to `path` on a node's HTTP server, with the body as the event. Nothing checks that the body is an
 * `Event` but the `input` schema of the workflow's first executor.
 */
export function webhook<Event = never>(options: WebhookOptions): Trigger<Event> {
  checkOptions("webhook()", options, OPTIONS);
  const { path, token, maxBytes = DEFAULT_MAX_BYTES, id = `webhook:${path}` } = options;
  if (typeof path !== "string" || !/^\/[^\s?#]*$/.test(path)) {
    throw invalid('The path of a webhook must start with "/", and hold no space, "?" or "#".');
  }
  // A token that was read from a file ends with a line break.
  const secret = typeof token === "string" ? token.trim() : "";
  if (secret === "") throw invalid(`The webhook ${quote(path)} needs a token, and it is empty or missing.`);
  if (!/^[ -~]+$/.test(secret)) throw invalid(`The token of the webhook ${quote(path)} must be printable ASCII.`);

  return trigger<Event>({
    id,
    listen(ctx) {
      const handle = (request: Request) => refuseUnauthorized(request, secret) ?? acceptFiring(ctx, request, maxBytes);
      ctx.serve({ method: "POST", path, handle });
    },
  });
}
