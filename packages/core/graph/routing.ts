import { type ErrorInfo, TroupeError } from "../errors.ts";
import { quote } from "../names.ts";
import type { Send } from "../run/entries.ts";
import { pack, type Packed, unpack } from "../values/codec.ts";
import type { Failure, Route, Routes, Workflow } from "./workflow.ts";

/** A guest has no edges. */
const NO_ROUTES: Routes = { messages: [], errors: [], joins: [], yields: true };

async function receiversOf(routes: Route[], value: Packed): Promise<string[]> {
  const receivers = new Set<string>();
  for (const { to, select } of routes) for (const id of select ? await select(unpack(value)) : to) receivers.add(id);
  return [...receivers];
}

/** Decides, once and before it is stored, which edges carry a message. `graph` is absent for a guest. */
export async function route(graph: Workflow | undefined, sender: string, send: Send): Promise<Send> {
  if (send.output) return send;
  const routes = graph?.routes.get(sender) ?? NO_ROUTES;
  const targetOf = (join: number) => graph?.shape.joins[join]?.to;
  const named = send.to;

  const stray = named?.find(
    (id) => !routes.messages.some(({ to }) => to.includes(id)) && !routes.joins.some((join) => targetOf(join) === id),
  );
  if (stray !== undefined) {
    throw new TroupeError(
      "INVALID_ROUTE",
      `${quote(sender)} sent to ${quote(stray)}, but no edge leads there from it.`,
    );
  }
  const isNamed = (id: string | undefined) => !named || named.some((each) => each === id);
  const to = (await receiversOf(routes.messages, send.value)).filter(isNamed);
  const joins = routes.joins.filter((join) => isNamed(targetOf(join)));

  const routed: Send = { value: send.value };
  if (send.expiresAt !== undefined) routed.expiresAt = send.expiresAt;
  if (to.length > 0) routed.to = to;
  if (joins.length > 0) routed.joins = joins;
  if (to.length + joins.length === 0 && routes.yields) routed.output = true;
  return routed;
}

/** The failure as a message for the error edges that take it, or nothing if none does. */
export async function routeFailure(
  graph: Workflow | undefined,
  sender: string,
  { code, message, name, executor = sender, details }: ErrorInfo,
  failedOn: Packed | undefined,
): Promise<Send | undefined> {
  const routes = graph?.routes.get(sender)?.errors ?? [];
  if (routes.length === 0) return undefined;
  const failure: Failure = {
    error: { ...details, code, message, name, executor },
    message: failedOn && unpack(failedOn),
  };
  const value = pack(failure, `failure of ${quote(sender)}`);
  const to = await receiversOf(routes, value);
  return to.length > 0 ? { value, to } : undefined;
}
