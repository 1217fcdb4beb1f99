import { connect, ErrorCode, type JetStreamClient, type JetStreamManager, type NatsConnection, NatsError } from "nats";
import { messageOf, TroupeError } from "#core";
import { apiCodeOf, storeError } from "./errors.ts";

export interface Connection {
  nats: NatsConnection;
  jetstream: JetStreamClient;
  manager: JetStreamManager;
  /** The most bytes that one message can carry, with room left for its headers. */
  largestPayload: number;
}

const HEADER_ROOM = 4096;
const NOT_ENABLED_FOR_ACCOUNT = 10039;

const withoutSecrets = (url: string) => url.replace(/(?<=^|\/\/)[^/]*@/, "");

/** The client ignores credentials in a URL, so they are taken out here. */
function credentialsIn(url: string): { user?: string; pass?: string; token?: string } {
  if (!url.includes("@") || !URL.canParse(url)) return {};
  const { username, password } = new URL(url);
  const [user, pass] = [username, password].map(decodeURIComponent);
  return pass ? { user, pass } : { token: user };
}

export async function connectTo(urls: string[], warn: (message: string) => void): Promise<Connection> {
  const servers = urls.map(withoutSecrets);
  const nats = await connect({
    servers,
    ...credentialsIn(urls[0] ?? ""),
    name: "troupe",
    timeout: 5000,
    maxReconnectAttempts: -1,
    reconnectTimeWait: 250,
    pingInterval: 5000,
    noAsyncTraces: true,
  }).catch((cause: unknown) => {
    const reason = messageOf(cause).toLowerCase().replaceAll("_", " ");
    throw new TroupeError("SERVER_UNREACHABLE", `Cannot reach NATS at ${servers.join(", ")}: ${reason}.`, { cause });
  });

  try {
    const manager = await nats.jetstreamManager();
    void reportOutages(nats, warn);
    return {
      nats,
      manager,
      jetstream: nats.jetstream(),
      largestPayload: (nats.info?.max_payload ?? 2 ** 20) - HEADER_ROOM,
    };
  } catch (cause) {
    await nats.close();
    const absent = cause instanceof NatsError && cause.code === String(ErrorCode.JetStreamNotEnabled);
    if (!absent && apiCodeOf(cause) !== NOT_ENABLED_FOR_ACCOUNT) throw storeError(cause);
    const problem = `The NATS server at ${servers.join(", ")} has no JetStream. Start it with -js.`;
    throw new TroupeError("NO_JETSTREAM", problem, { cause });
  }
}

async function reportOutages(nats: NatsConnection, warn: (message: string) => void): Promise<void> {
  for await (const { type } of nats.status()) {
    if (String(type) === "disconnect") warn("Lost the connection to NATS. Work waits until it is back.");
  }
}
