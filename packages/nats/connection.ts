import {
  connect,
  Events,
  type JetStreamClient,
  type JetStreamManager,
  type MsgHdrs,
  type NatsConnection,
  type ServerInfo,
} from "nats";
import { isLasting } from "#core";
import { type Address, listOf, parseAddress } from "./addresses.ts";
import { type CertificateListener, type Credentials, credentialsOf } from "./credentials.ts";
import { Deletions } from "./deletions.ts";
import { Denials } from "./denials.ts";
import { storeError } from "./errors.ts";
import { checkReachable, inboxPrefixFor } from "./far-domains.ts";
import { keyOf } from "./names.ts";
import type { ConnectionOptions } from "./options.ts";
import { Publisher } from "./publisher.ts";
import { refusalOf, unreachable } from "./refusals.ts";

export interface Writer {
  /** Gives the message's sequence in its stream, once it is stored. */
  publish(subject: string, data: Uint8Array, headers?: MsgHdrs): Promise<number>;
}

export interface Connection {
  nats: NatsConnection;
  jetstream: JetStreamClient;
  manager: JetStreamManager;
  /** For all that is stored on disk. */
  publisher: Writer;
  denials: Denials;
  deletions: Deletions;
  /** For a failure that no caller awaits. Warns of it once, unless it is only an outage. */
  report: (error: unknown) => void;
  /** What the subjects of JetStream's API begin with. */
  api: string;
  /** Set if the store is across a leaf link. */
  farDomain: string | undefined;
  /** The first server's INFO message. The client's own copy is gone while it reconnects. */
  server: Partial<ServerInfo>;
  /** The servers' addresses, fit to be shown. */
  where: string;
  /** The most bytes that one message can carry, with room left for its headers. */
  largestPayload: number;
}

/** A request that is lost with a server or a leader holds up its run for this long. */
export const REQUEST_MS = 3000;
const DIAL_MS = 3000;
const REDIAL_MS = 250;
/** A link that has gone silent is given up after two pings without an answer. */
const PING_MS = 1500;
const HEADER_ROOM = 4096;

/** What all subjects of a subject's stream start with: `$O.bucket`, or `troupe.namespace.domain.kind`. */
const prefixOf = (subject: string) => subject.split(".", subject.startsWith("$O.") ? 2 : 4).join(".");

/** Tries each server, and after the first success tries all of them for ever. */
async function dial(addresses: Address[], credentials: Credentials, inboxPrefix?: string): Promise<NatsConnection> {
  // The client begins with the first server twice.
  let triesLeft = addresses.length + 1;
  const nats = await connect({
    ...credentials,
    servers: addresses.map(({ url }) => url),
    name: "troupe",
    inboxPrefix,
    timeout: DIAL_MS,
    pingInterval: PING_MS,
    maxReconnectAttempts: -1,
    ignoreAuthErrorAbort: true,
    noAsyncTraces: true,
    // Otherwise the client forgets a server that is down at first. The handler, asked before each try, ends the wait.
    waitOnFirstConnect: addresses.length > 1,
    reconnectDelayHandler() {
      if (addresses.length > 1 && triesLeft-- === 0) throw new Error("no server answered");
      return triesLeft === Infinity ? REDIAL_MS * (1 + Math.random()) : 0;
    },
  });
  triesLeft = Infinity;
  return nats;
}

/** Of several servers, one that answers and refuses says more than one that is down. */
async function explain(addresses: Address[], credentials: Credentials, cause: unknown): Promise<Error> {
  const ask = async (address: Address) => {
    if (addresses.length === 1) return refusalOf(address, credentials, cause);
    return dial([address], credentials).then(
      (nats) => nats.close(),
      (error: unknown) => refusalOf(address, credentials, error),
    );
  };
  const refusals = (await Promise.all(addresses.map(ask))).filter((refusal) => refusal !== undefined);
  return (
    refusals.find(({ code }) => code !== "SERVER_UNREACHABLE") ?? unreachable(addresses, refusals[0]?.cause ?? cause)
  );
}

export async function connectTo(
  urls: string[],
  options: ConnectionOptions,
  warn: (message: string) => void,
  onCertificate?: CertificateListener,
): Promise<Connection> {
  const addresses = urls.map(parseAddress);
  const credentials = credentialsOf(options, addresses, onCertificate);
  const { domain, namespace = "default" } = options;
  const inboxPrefix = domain === undefined ? undefined : inboxPrefixFor(domain);
  const nats = await dial(addresses, credentials, inboxPrefix).catch(async (cause: unknown) => {
    throw await explain(addresses, credentials, cause);
  });
  const farDomain = domain === (nats.info as { domain?: string } | undefined)?.domain ? undefined : domain;
  if (farDomain !== undefined) {
    await checkReachable(nats, `troupe.${keyOf(namespace)}`, farDomain).catch(async (error: unknown) => {
      await nats.close();
      throw error;
    });
  }
  void reportOutages(nats, warn);
  const server = { ...nats.info };
  const api = options.domain === undefined ? "$JS.API" : `$JS.${options.domain}.API`;
  const requests = { timeout: REQUEST_MS, checkAPI: false, apiPrefix: api };
  const manager = await nats.jetstreamManager(requests);
  const denials = new Denials(nats);
  const deletions = new Deletions(manager, Boolean(server.cluster) || options.domain !== undefined);
  const reported = new Set<string>();
  return {
    nats,
    manager,
    jetstream: nats.jetstream(requests),
    publisher: new Publisher(
      nats,
      REQUEST_MS,
      denials,
      (subject, error) => deletions.explain(prefixOf(subject), error),
      inboxPrefix,
    ),
    farDomain,
    denials,
    deletions,
    report(cause) {
      const error = storeError(cause);
      if (isLasting(error) && reported.size < reported.add(error.message).size) warn(error.message);
    },
    api,
    server,
    where: listOf(addresses),
    largestPayload: (server.max_payload ?? 2 ** 20) - HEADER_ROOM,
  };
}

export async function onReconnect({ nats }: Connection, react: () => void): Promise<void> {
  for await (const { type } of nats.status()) if (type === Events.Reconnect) react();
}

/** Logs each error once in an outage, however often the client tries again. */
async function reportOutages(nats: NatsConnection, warn: (message: string) => void): Promise<void> {
  const said = new Set<string>();
  const say = (message: string) => said.size < said.add(message).size && warn(message);
  for await (const { type, data, permissionContext: denied } of nats.status()) {
    if (type === Events.Reconnect) said.clear();
    else if (type === Events.Disconnect) say("Lost the connection to NATS. Work waits until it is back.");
    else if (type !== Events.Error) continue;
    // Troupe does without the right to change a stream.
    else if (denied?.subject.includes(".API.STREAM.UPDATE.")) continue;
    else if (denied)
      say(`NATS denies this user a ${denied.operation} under ${denied.subject.split(".", 2).join(".")}.`);
    else if (typeof data === "string" && /AUTHORIZATION|EXPIRED/.test(data)) {
      say("NATS no longer accepts these credentials. Work waits until it does.");
    }
  }
}
