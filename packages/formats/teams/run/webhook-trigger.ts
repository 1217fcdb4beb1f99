import { acceptFiring, refusal, refuseUnauthorized, trigger } from "#actors";
import { type FireOptions, quote, service, type Trigger, type TriggerContext } from "#core";
import { parseDuration } from "#io";
import { credentials } from "#models";
import { inputFor, type Target } from "./firing.ts";
import { type Input, resolveInput } from "./input.ts";
import { variableFor } from "./secrets.ts";
import { awaitRun, streamRun } from "./webhook-replies.ts";

export interface Hook {
  namespace: string;
  /** How many of its targets are hosted together. */
  targets: number;
  skipsWhenBusy: boolean;
}

/** By path. An event has one route, and a trigger in the workflow of each of its targets. */
const routes = service({
  name: "troupe.teams.webhooks",
  create: () => new Map<string, { listeners: Set<Listener>; server?: Listener }>(),
});

interface Listener {
  target: Target;
  ctx: TriggerContext<Input>;
}

const SHARED_TOKEN = "TROUPE_WEBHOOK_TOKEN";
const DEFAULT_WAIT_MS = 60_000;
const LONGEST_WAIT_MS = 300_000;

const tokenRef = ({ event }: Target) => ({ name: `${event}-token`, key: "token" });

async function tokenFor({ target, ctx }: Listener): Promise<string | undefined> {
  const token =
    (await target.team.secrets.find(ctx, tokenRef(target))) ?? (await ctx.service(credentials)(SHARED_TOKEN));
  return token?.trim() || undefined;
}

const waitOf = (timeout: string | null): number =>
  timeout === null ? DEFAULT_WAIT_MS : Math.min(parseDuration(timeout, "s") ?? 0, LONGEST_WAIT_MS);

async function fireAll(all: Listener[], body: unknown, options: FireOptions | undefined) {
  const firings = all.map(({ target, ctx }) => ({ ctx, target, input: inputFor(target, { at: Date.now(), body }) }));
  // One that will be refused goes first, so that a refused request has started nothing.
  const refused = firings.filter(({ target, input }) => "issues" in resolveInput(target.team, input));
  const runIds: string[] = [];
  for (const { ctx, input } of [...refused, ...firings]) runIds.push((await ctx.fire(input, options)).runId);
  return { runId: runIds[0] ?? "", runIds };
}

async function handle(request: Request, own: Listener, all: Listener[], hook: Hook): Promise<Response> {
  const token = await tokenFor(own);
  if (!token)
    return refusal(401, "UNAUTHORIZED", "This webhook has no token yet. The node's log says how to give it one.");
  const unauthorized = refuseUnauthorized(request, token);
  if (unauthorized) return unauthorized;
  if (all.length < hook.targets)
    return refusal(503, "NOT_READY", "This node is starting or stopping.", { "retry-after": "1" });

  const query = new URL(request.url).searchParams;
  const [mode, waitMs] = [query.get("mode") ?? "async", waitOf(query.get("timeout"))];
  const invalid = (message: string) => refusal(400, "INVALID_ARGUMENT", message);
  if (!["async", "sync", "sse"].includes(mode)) return invalid("mode must be async, sync or sse.");
  if (mode !== "async" && all.length > 1) return invalid(`mode=${mode} needs an event with one target.`);
  if (!(waitMs > 0)) return invalid("timeout must be a time, such as 30s or 2m.");

  const accepted = await acceptFiring(
    { log: own.ctx.log, fire: (body, options) => fireAll(all, body, options) },
    request,
  );
  if (mode === "async" || !accepted.ok) return accepted;
  const { runId } = (await accepted.json()) as { runId: string };
  return (mode === "sync" ? awaitRun : streamRun)({ ctx: own.ctx, runId, waitMs, mayBeSkipped: hook.skipsWhenBusy });
}

export function webhookTrigger(target: Target, hook: Hook): Trigger<Input> {
  const path = `/triggers/${encodeURIComponent(hook.namespace)}/${encodeURIComponent(target.event)}/fire`;
  function listen(ctx: TriggerContext<Input>): Promise<void> | undefined {
    const own = { target, ctx };
    const route = ctx.service(routes).get(path) ?? { listeners: new Set<Listener>() };
    ctx.service(routes).set(path, route);
    route.listeners.add(own);
    ctx.signal.addEventListener("abort", () => route.listeners.delete(own));
    if (route.server && route.listeners.has(route.server)) return undefined;
    route.server = own;
    ctx.serve({ method: "POST", path, handle: (request) => handle(request, own, [...route.listeners], hook) });
    return tokenFor(own).then((token) => {
      const ways = `Set ${SHARED_TOKEN} or ${variableFor(tokenRef(target))}, or add the Secret ${quote(tokenRef(target).name)}.`;
      if (!token) ctx.log.warn(`POST ${path} refuses every request, since it has no token. ${ways}`);
    });
  }
  return trigger({ id: target.id, listen });
}
