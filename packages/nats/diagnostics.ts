import { nanos, type PeerInfo, RequestStrategy } from "nats";
import { isObject } from "#core";
import { checkOptions } from "./backend.ts";
import { type Connection, connectTo, REQUEST_MS } from "./connection.ts";
import { guarded } from "./errors.ts";
import type { ConnectionOptions } from "./options.ts";
import { formatOf, infoOf, locate, streamNames } from "./streams.ts";

export interface ServerFacts {
  name: string;
  version: string;
  /** Unknown if the server does not tell this user its settings. */
  syncsAlways?: boolean;
  /** JetStream's bytes on disk, and the most that it may have. */
  disk?: { used: number; limit: number };
}

export interface StreamFacts {
  name: string;
  replicas: number;
  hasLeader: boolean;
  /** The servers whose copies are not up to date. */
  behind: string[];
  bytes: number;
  /** Not above 0 if there is no limit. */
  maxBytes: number;
}

export interface NatsDiagnostics {
  where: string;
  domain: string | undefined;
  clustered: boolean;
  /** Whether the link is neither encrypted nor on loopback. */
  exposed: boolean;
  /** When the certificate of the server that answered ends. */
  certificateEnds: Date | undefined;
  /** Those that told their settings, or else the one that answered. */
  servers: ServerFacts[];
  /** The format that the namespace says it has, if it has been used. */
  format: number | undefined;
  /** None if the namespace has not been used. */
  streams: StreamFacts[];
  /** The account's bytes on disk. Its limit is not above 0 if it has none. */
  account: { used: number; limit: number };
}

/** Only the system account hears it, unless that exports it. */
const STATISTICS = "$SYS.REQ.SERVER.PING.STATSZ";

const at = (value: unknown, ...path: string[]): unknown =>
  path.reduce((inner, key) => (isObject(inner) ? (inner as Record<string, unknown>)[key] : undefined), value);

/** `jetstream` is that part of a server's statistics, or of its /varz. */
function factsOf(name: unknown, version: unknown, jetstream: unknown): ServerFacts[] {
  if (typeof name !== "string" || typeof version !== "string" || !isObject(at(jetstream, "config"))) return [];
  const disk = {
    used: Number(at(jetstream, "stats", "storage")),
    limit: Number(at(jetstream, "config", "max_storage")),
  };
  return [{ name, version, syncsAlways: at(jetstream, "config", "sync_always") === true, disk }];
}

async function askServers({ nats }: Connection, domain: string | undefined): Promise<ServerFacts[]> {
  const servers: ServerFacts[] = [];
  try {
    const replies = await nats.requestMany(STATISTICS, "", { strategy: RequestStrategy.Timer, maxWait: REQUEST_MS });
    for await (const reply of replies) {
      const told: unknown = reply.json();
      // Servers across a leaf link answer too.
      if (at(told, "server", "domain") !== domain) continue;
      const jetstream = at(told, "statsz", "jetstream");
      servers.push(...factsOf(at(told, "server", "name"), at(told, "server", "ver"), jetstream));
      const size = at(jetstream, "meta", "cluster_size") ?? 1;
      if (servers.length >= Number(size)) break;
    }
  } catch {
    // Most accounts may not ask.
  }
  return servers;
}

/** A busy stream's followers are always a little behind, so only a silent one counts. */
const isBehind = ({ offline, current, active }: PeerInfo) =>
  offline || (!current && (active === 0 || active > nanos(REQUEST_MS)));

async function streamsOf(connection: Connection, bucket: string): Promise<StreamFacts[]> {
  const infos = await Promise.all(streamNames(bucket).map((name) => infoOf(connection, name)));
  return infos
    .filter((info) => info !== undefined)
    .map(({ config, state, cluster }) => ({
      name: config.name,
      replicas: config.num_replicas,
      hasLeader: config.num_replicas === 1 || Boolean(cluster?.leader),
      behind: (cluster?.replicas ?? []).filter(isBehind).map(({ name }) => name),
      bytes: state.bytes,
      maxBytes: config.max_bytes,
    }));
}

/** Reads how the servers and a namespace's streams stand, and changes nothing. `varz` are pages of monitoring ports. */
export async function diagnoseNats(
  urls: string[],
  options: ConnectionOptions,
  varz: unknown[] = [],
): Promise<NatsDiagnostics> {
  checkOptions(options);
  let certificateEnds: Date | undefined;
  const ignore = () => undefined;
  const connection = await connectTo(urls, options, ignore, ({ valid_to }) => (certificateEnds = new Date(valid_to)));
  const { nats, manager, server, where } = connection;
  try {
    const { bucket, domain, journal } = await guarded(locate(connection, options.namespace ?? "default"));
    const [streams, { storage, limits }, asked] = await guarded(
      Promise.all([streamsOf(connection, bucket), manager.getAccountInfo(), askServers(connection, domain)]),
    );
    const monitored = varz.flatMap((page) =>
      factsOf(at(page, "server_name"), at(page, "version"), at(page, "jetstream")),
    );
    const told = [...new Map([...asked, ...monitored].map((each) => [each.name, each])).values()];
    const connected = { name: server.server_name ?? where, version: server.version ?? "0" };
    return {
      where,
      domain,
      // A lone leaf names a cluster after itself.
      clustered: Boolean(server.cluster) && server.cluster !== server.server_name,
      exposed: !server.tls_required && !certificateEnds && !/^(127\.|localhost:|\[::1\])/.test(nats.getServer()),
      certificateEnds,
      servers: told.length > 0 ? told.sort((a, b) => a.name.localeCompare(b.name)) : [connected],
      format: journal && formatOf(journal),
      streams,
      account: { used: storage, limit: limits.max_storage },
    };
  } finally {
    await nats.close();
  }
}
