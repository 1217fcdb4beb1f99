import { setTimeout as delay } from "node:timers/promises";
import { type Backend, checkName, systemClock, TroupeError } from "#core";
import { borderBusOn } from "./border-bus.ts";
import { NatsBus } from "./bus.ts";
import { CommandQueue } from "./command-queue.ts";
import { connectTo, onReconnect } from "./connection.ts";
import { toldBusPrefix } from "./far-domains.ts";
import { NatsLanes } from "./lanes.ts";
import { Objects } from "./objects.ts";
import type { ConnectionOptions } from "./options.ts";
import { retryDuringElection } from "./retry.ts";
import { NatsPresence } from "./presence.ts";
import { checkReplicaCount } from "./replicas.ts";
import { reportsOn } from "./reports.ts";
import { Reserve } from "./reserve.ts";
import { NatsIndex } from "./run-index.ts";
import { snapshotOf } from "./snapshot.ts";
import { checkpointsOn, journalOn, registersOn } from "./storage.ts";
import { ensureStream, ensureStreams } from "./streams.ts";
import { sweepOn } from "./sweep.ts";
import { tableOn } from "./table.ts";

export interface NatsOptions extends ConnectionOptions {
  servers: string[];
  warn: (message: string) => void;
  /** How long a silent node keeps its work. All nodes of a namespace must agree on it. */
  leaseMs?: number;
}

const LEASE_MS = 2500;
const CLOSE_TIMEOUT_MS = 1000;

export function checkOptions({ namespace = "default", replicas, domain }: ConnectionOptions): void {
  checkName("A namespace", namespace);
  checkReplicaCount(replicas);
  if (domain !== undefined && !/^[^\s.*>]+$/.test(domain)) {
    throw new TroupeError("INVALID_ARGUMENT", "A domain's name cannot be empty, or hold blanks, dots, * or >.");
  }
}

export async function openNats(options: NatsOptions): Promise<Backend> {
  const { servers, namespace = "default", replicas, warn, leaseMs = LEASE_MS } = options;
  checkOptions(options);
  const plain = await connectTo(servers, options, warn);
  const { nats } = plain;
  const layout = await retryDuringElection(plain, () => ensureStreams(plain, { namespace, replicas, warn })).catch(
    async (error: unknown) => {
      await nats.close();
      throw error;
    },
  );
  const reserve = new Reserve(plain, layout);
  const connection = { ...plain, publisher: reserve };
  void onReconnect(connection, () => {
    retryDuringElection(connection, () => ensureStream(connection, layout, "presence")).catch(() => undefined);
  });
  const objects = new Objects(connection, layout);
  const journal = journalOn(connection, layout, objects);
  const commands = new CommandQueue(connection, layout, objects, leaseMs);
  const presence = new NatsPresence(connection, layout, leaseMs);

  const backend: Backend = {
    distributed: true,
    leaseMs,
    pollMs: 1000,
    wearsOut: layout.isBoard,
    clock: systemClock,
    journal,
    async begin(record, ticket) {
      const delivery = await commands.postAndHold(ticket);
      if (!delivery) return "missed";
      const position = await journal.append(ticket.run, 0, record).catch((error: unknown) => {
        // The record may have been stored all the same.
        delivery.retry(0);
        throw error;
      });
      return position === undefined ? void delivery.ack() : { position, delivery };
    },
    checkpoints: checkpointsOn(connection, layout, objects),
    blobs: objects,
    commands,
    registers: registersOn(connection, layout, objects),
    pins: tableOn(connection, { ...layout.latest, prefix: `${layout.latest.prefix}.pin` }, layout.replicas),
    receipts: tableOn(connection, layout.receipts, layout.replicas),
    index: new NatsIndex(connection, layout, objects),
    presence,
    bus: new NatsBus(connection, layout.busPrefix, plain.farDomain && toldBusPrefix(namespace, plain.farDomain)),
    border: {
      domain: layout.domain,
      isHub: layout.isHub,
      bus: borderBusOn(connection, layout),
      outbox: new NatsLanes(connection, layout, objects),
      reports: reportsOn(connection, layout),
      visit: (domain) => openNats({ ...options, domain, replicas: undefined }),
    },
    sweep: sweepOn(connection, layout, objects, commands),
    withReserve: (work) => reserve.use(work),
    snapshot: async () => snapshotOf(connection, layout, objects, backend),
    async close() {
      presence.leave();
      const timeout = commands.close().then(() => nats.flush());
      await Promise.race([timeout.catch(() => undefined), delay(CLOSE_TIMEOUT_MS, undefined, { ref: false })]);
      await nats.close();
    },
  };
  return backend;
}
