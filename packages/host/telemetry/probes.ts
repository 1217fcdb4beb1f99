import { refusal } from "#actors";
import { type HttpRoute, messageOf } from "#core";
import type { Session } from "#runtime";
import type { Metrics } from "./metrics.ts";

const PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8";

/** What an orchestrator asks a node. Liveness leaves the store out, since a restart would not bring that back. */
export function probesOf(session: Session, metrics: Metrics, isHosting: () => boolean): HttpRoute[] {
  async function readiness(): Promise<Response> {
    if (!isHosting()) return refusal(503, "NOT_READY", "This node is starting or stopping.");
    return session.env.backend.registers.read("ready").then(
      () => Response.json({ status: "ready" }),
      (error: unknown) => refusal(503, "STORE_UNAVAILABLE", messageOf(error)),
    );
  }
  const scrape = async () =>
    new Response(await metrics.render(session), { headers: { "content-type": PROMETHEUS_TEXT } });
  return [
    { method: "GET", path: "/livez", handle: () => Response.json({ status: "alive" }) },
    { method: "GET", path: "/readyz", handle: readiness },
    { method: "GET", path: "/metrics", handle: scrape },
  ];
}
