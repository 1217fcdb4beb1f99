import { quote, TroupeError } from "#core";
import type { Domains } from "../domains/domains.ts";
import type { Environment } from "../environment.ts";
import type { FleetNode } from "./nodes.ts";
import { countWaiting, dropWaiting } from "./waiting.ts";

/** What an operator does with the fleet. */

export async function describeFleet({ fleet, domains }: Environment): Promise<FleetNode[]> {
  const nodes = await fleet.refresh();
  const incoming = domains?.border.isHub ? await countWaiting(domains) : undefined;
  // A copy, since the fleet goes on using its list.
  return structuredClone(nodes).map((node) => ({
    ...node,
    outbox: { ...node.outbox, incoming: incoming?.get(node.domain) ?? 0 },
  }));
}

function atHub({ domains }: Environment): Domains {
  if (domains?.border.isHub) return domains;
  const here = domains?.sends ? `The domain ${quote(domains.own)} is not the hub` : "This store is no hub";
  throw new TroupeError("ACCESS_DENIED", `${here}, and only the hub keeps the fleet. Give --nats one of its servers.`);
}

/** Gives how many messages were dropped. It can be repeated. */
export async function retireBoard(env: Environment, board: string): Promise<number> {
  const domains = atHub(env);
  // First, since the hub forgets which places a retired board had.
  const dropped = await dropWaiting(domains, board);
  await env.fleet.retired.set(board, true);
  await domains.border.reports.remove(board);
  return dropped;
}

export async function readmitBoard(env: Environment, board: string): Promise<void> {
  // The old board may have reported until its login went.
  await atHub(env).border.reports.remove(board);
  await env.fleet.retired.set(board, false);
}

/** Makes a domain the hub, whatever its name. Its processes know from their next start. */
export async function makeHub({ domains }: Environment): Promise<string> {
  if (!domains?.sends) {
    const problem = "A hub needs a NATS server with a JetStream domain, and this store has none.";
    throw new TroupeError("INVALID_ARGUMENT", problem);
  }
  await domains.border.reports.collect();
  return domains.own;
}
