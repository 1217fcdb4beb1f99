import { lookup } from "node:dns/promises";
import { Fault } from "./faults.ts";

export interface Gates {
  allowCloud: boolean;
  allowLocal: boolean;
}

export type Reach = "offline" | "local" | "cloud";

/** Ollama sends these on to its own cloud. */
const RELAYED = /[-:]cloud(:latest)?$/i;
/** As `URL` and `lookup` write them. */
const LOOPBACK = /^(127(\.\d+){3}|\[?::1\]?|\[::ffff:7f[\da-f]{2}:[\da-f]{1,4}\])$/;

async function isLoopback({ hostname }: URL): Promise<boolean> {
  // No other name is looked up: the question alone would leave the machine, and the answer could change.
  if (hostname !== "localhost") return LOOPBACK.test(hostname);
  const found = await lookup(hostname, { all: true });
  return found.every(({ address }) => LOOPBACK.test(address));
}

/** Gives where a call would go, or throws if that gate is closed. */
export async function passGate(gates: Gates, url: URL | undefined, model: string, advice = ""): Promise<Reach> {
  const loopback = url !== undefined && (await isLoopback(url));
  const place = url
    ? `at ${url.origin}`
    : "at an address that cannot be seen (a model of the AI SDK, or a provider with no baseUrl)";
  if (loopback && !RELAYED.test(model.trim())) {
    if (gates.allowLocal) return "local";
    const remedy = "Leave out --no-local, or allowLocal: false in open().";
    throw new Fault("LOCAL_DISABLED", `is ${place}, and local calls are off on this node. ${remedy}`);
  }
  if (gates.allowCloud) return "cloud";
  const remedy =
    "Turn them on with --allow-cloud, or allowCloud: true in open(); or work offline with --provider mock.";
  const where = loopback ? "runs in Ollama's cloud" : `is ${place}`;
  throw new Fault("CLOUD_DISABLED", `${where}, and cloud calls are off on this node. ${remedy}${advice}`);
}
