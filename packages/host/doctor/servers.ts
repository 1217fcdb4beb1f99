import { FORMAT_VERSION, isObject, messageOf } from "#core";
import { OLDEST_TO_REPLICATE, replicatesSafely, type ServerFacts, type NatsDiagnostics, diagnoseNats } from "#nats";
import { serversIn } from "../open.ts";
import type { DoctorOptions } from "./doctor.ts";
import { type Finding, findingsOf, size } from "./finding.ts";
import { checkExpiry } from "./keys.ts";

const MONITOR_MS = 5000;
const NEARLY_FULL = 0.9;
const SAFE_REPLICAS = 3;

const START_MOST = "Start the servers that are down: most of them must be up. After a restart, allow 10 s.";
const MENDS = {
  SERVER_UNREACHABLE: "Start the server (nats-server -js), or correct --nats or TROUPE_NATS. Check any firewall.",
  ACCESS_DENIED:
    "Set TROUPE_USER and TROUPE_PASSWORD, TROUPE_TOKEN or TROUPE_CREDS, for a user with the rights in deploy/nats/permissions.conf.",
  TLS_FAILED:
    "Name the servers' authority with --tls-ca, and use a host that their certificate names. For mutual TLS, add --tls-cert and --tls-key.",
  FILE_NOT_FOUND: "Correct the path, or let this user read the file.",
  NO_JETSTREAM: "Start nats-server with -js, and set jetstream: enabled on the account.",
  STORE_UNAVAILABLE: `${START_MOST} With --domain, the leaf's link must be up too.`,
  UNKNOWN_DOMAIN: "Correct --domain, or start that board with its link up.",
  STORE_FAILED: "Correct that setting of the account or the stream.",
  STORE_TOO_NEW: "Upgrade Troupe to the release that wrote it.",
};

const namesOf = (items: { name: string }[]) => items.map(({ name }) => name).join(", ");
const versionsOf = (servers: ServerFacts[]) => [...new Set(servers.map(({ version }) => version))].join(" and ");
const orElse = (faults: (Finding | false)[], sound: Finding) =>
  faults.some(Boolean) ? faults.filter((fault) => fault !== false) : [sound];

function checkVersion({ servers, streams, where, domain, exposed }: NatsDiagnostics, wanted = 1): Finding[] {
  const { ok, warn, fail } = findingsOf("server");
  const old = servers.filter(({ version }) => !replicatesSafely(version));
  const replicated = wanted > 1 || streams.some(({ replicas }) => replicas > 1);
  const version =
    old.length === 0
      ? ok(`nats-server ${versionsOf(servers)} at ${where}${domain ? `, in the domain ${domain}` : ""}.`)
      : (replicated ? fail : warn)(
          `nats-server ${versionsOf(old)} at ${where} cannot safely keep more than one replica.`,
          `Upgrade every server to the newest release, or at least to ${OLDEST_TO_REPLICATE}.`,
        );
  const plain = warn(
    "The link has no TLS, so others can read it.",
    "Give the servers TLS, as in deploy/nats/cluster.conf.",
  );
  return exposed ? [version, plain] : [version];
}

function checkStreams(
  { streams, servers, account, clustered, format = FORMAT_VERSION }: NatsDiagnostics,
  namespace = "default",
): Finding[] {
  const { ok, warn } = findingsOf("store");
  const waits = "work waits";
  // The servers of a cluster do not stand for election while they are past their own limit.
  const atServerLimit = clustered ? "its streams lose their leaders, and cannot be pruned" : waits;
  const limits = [
    { what: "The account", setting: "its max_file", effect: waits, ...account },
    ...servers.flatMap(({ name, disk }) =>
      disk ? { what: `The server ${name}`, setting: "its max_file_store", effect: atServerLimit, ...disk } : [],
    ),
    ...streams.map(({ name, bytes, maxBytes }) => ({
      what: `The stream ${name}`,
      setting: "its max_bytes",
      effect: waits,
      used: bytes,
      limit: maxBytes,
    })),
  ];
  const full = limits
    .filter(({ used, limit }) => limit > 0 && used >= NEARLY_FULL * limit)
    .map(({ what, setting, effect, used, limit }) =>
      warn(
        `${what} has used ${size(used)} of ${size(limit)}. At the limit, ${effect}.`,
        `Run troupe prune, or raise ${setting}.`,
      ),
    );
  const bytes = streams.reduce((sum, stream) => sum + stream.bytes, 0);
  const state = streams.length > 0 ? `holds ${size(bytes)} in ${streams.length} streams` : "is not used yet";
  const unmarked =
    format < FORMAT_VERSION &&
    warn(
      `The namespace ${namespace} is still marked as format ${format}, so an older Troupe could open it, and fail on newer records.`,
      "Stop the older nodes. Then run troupe runs once, as a user who may update streams.",
    );
  return orElse([...full, unmarked], ok(`The namespace ${namespace} ${state}.`));
}

function checkReplicas({ streams, clustered }: NatsDiagnostics, wanted?: number): Finding[] {
  const { ok, warn, fail } = findingsOf("replicas");
  if (!clustered) {
    return (wanted ?? 1) > 1
      ? [
          fail(
            `One server cannot keep ${wanted} replicas.`,
            "Run a cluster, or leave out --replicas and TROUPE_REPLICAS.",
          ),
        ]
      : [ok("One server, so one replica. It takes a cluster of three to outlive a disk.")];
  }
  if (streams.length === 0) return [ok(`The first node will ask for ${wanted ?? SAFE_REPLICAS}.`)];
  const needed = wanted ?? SAFE_REPLICAS;
  const leaderless = streams.filter(({ hasLeader }) => !hasLeader);
  const few = streams.filter(({ replicas }) => replicas < needed);
  const behind = [...new Set(streams.flatMap((stream) => (stream.hasLeader ? stream.behind : [])))];
  const least = Math.min(...streams.map(({ replicas }) => replicas));
  const faults = [
    leaderless.length > 0 && fail(`These streams have no leader, so work waits: ${namesOf(leaderless)}.`, START_MOST),
    few.length > 0 &&
      warn(
        `These streams have fewer than ${needed} replicas: ${namesOf(few)}.`,
        `With ${needed} servers up, stop the nodes, and run for each stream: nats stream edit NAME --replicas ${needed}`,
      ),
    behind.length > 0 &&
      warn(
        `The replicas on ${behind.join(", ")} are down or behind.`,
        "Start that server, or let it catch up, before you stop another.",
      ),
  ];
  return orElse(faults, ok(`Each stream is on ${least} ${least === 1 ? "server" : "servers"}, and up to date.`));
}

function checkSync({ servers, streams }: NatsDiagnostics): Finding {
  const { ok, warn } = findingsOf("sync");
  const setIt = `Put sync_interval: always in the jetstream block of each server (${OLDEST_TO_REPLICATE} or newer), and restart it.`;
  const lax = servers.filter(({ syncsAlways }) => syncsAlways === false);
  const sure = servers.filter(({ syncsAlways }) => syncsAlways);
  if (lax.length > 0) {
    return warn(
      `Writes are acknowledged before they are on disk, so a power cut can lose them, on ${namesOf(lax)}.`,
      setIt,
    );
  }
  if (sure.length >= Math.max(1, ...streams.map(({ replicas }) => replicas))) {
    return ok(`Every write is on disk before it is acknowledged, on ${namesOf(sure)}.`);
  }
  return warn(
    `${sure.length > 0 ? `Only ${namesOf(sure)} told` : "No server tells this user"} its sync setting. By default, a power cut can lose two minutes of writes.`,
    `${setIt} To have it checked, name each one's monitoring port with --monitor URL, or export its statistics as deploy/nats/cluster.conf does.`,
  );
}

/** Messages name the address by its place in the list, since it may hold a password. */
async function readMonitor(address: string, index: number): Promise<{ page?: unknown; fault?: Finding }> {
  try {
    const url = new URL("/varz", /^https?:\/\//i.test(address) ? address : `http://${address}`);
    if (url.username) throw new Error("it holds a user");
    const page: unknown = await (await fetch(url, { signal: AbortSignal.timeout(MONITOR_MS) })).json();
    if (!isObject(page) || !("server_id" in page)) throw new Error("it is not a NATS server's");
    return { page };
  } catch (error) {
    const reason = messageOf((error instanceof Error && error.cause) || error);
    const mend = "Start the server with -m 8222, and give --monitor http://HOST:8222.";
    return { fault: findingsOf("sync").fail(`Monitoring address ${index + 1} cannot be read: ${reason}.`, mend) };
  }
}

export async function checkServers(nats: string | readonly string[], options: DoctorOptions): Promise<Finding[]> {
  const { monitor = [], replicas, namespace } = options;
  const monitors = await Promise.all(serversIn(monitor).map(readMonitor));
  const pages = monitors.map(({ page }) => page);
  return diagnoseNats(serversIn(nats), options, pages).then(
    (diagnostics) => [
      ...checkVersion(diagnostics, replicas),
      ...checkStreams(diagnostics, namespace),
      ...checkReplicas(diagnostics, replicas),
      ...monitors.flatMap(({ fault }) => fault ?? []),
      checkSync(diagnostics),
      ...(diagnostics.certificateEnds ? [checkExpiry("The server's certificate", diagnostics.certificateEnds)] : []),
    ],
    (error: unknown) => [findingsOf("server").failure(error, "Correct that flag, or its variable.", MENDS)],
  );
}
