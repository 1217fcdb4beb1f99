import { setTimeout as delay } from "node:timers/promises";
import type { NatsConnection } from "nats";
import { HUB, quote, storageKey, TroupeError } from "#core";
import { isNoResponders, isTimeout, storeError } from "./errors.ts";
import { bucketOf, keyOf } from "./names.ts";

/** Using another domain's store, across a leaf link. That domain may be offline, or a board that tells lies. */

const ANSWER_MS = 3000;
/** A link that has just come up takes a moment to tell who listens. */
const LINKING_MS = 1000;
const ASK_AGAIN_MS = 100;

/** The answers to a visitor come under the domain's name, which is all that the hub lets that board publish on. */
export const inboxPrefixFor = (domain: string): string => `_INBOX.${domain}`;

/**
 * Where the hub speaks on a board's bus, if that board has an account of its own. A server refuses two accounts that
 * import the same subjects from each other.
 */
export const toldBusPrefix = (namespace: string, domain: string): string =>
  `troupe.${keyOf(namespace)}._.told.${domain}`;

async function answers(nats: NatsConnection, domain: string): Promise<boolean> {
  for (const deadline = performance.now() + LINKING_MS; ; await delay(ASK_AGAIN_MS)) {
    try {
      await nats.request(`$JS.${domain}.API.INFO`, undefined, { timeout: ANSWER_MS });
      return true;
    } catch (cause) {
      if (isTimeout(cause) || (isNoResponders(cause) && performance.now() > deadline)) return false;
      if (isNoResponders(cause)) continue;
      const error = storeError(cause);
      if (error.code !== "ACCESS_DENIED") throw error;
      const problem = `This login may not use the store of the domain ${quote(domain)}. A board can use only its own.`;
      throw new TroupeError("ACCESS_DENIED", problem, { cause });
    }
  }
}

/** When the board last reported: `null` if it never has, and nothing if this server is not the hub's. */
async function lastReportOf(nats: NatsConnection, root: string, domain: string): Promise<Date | null | undefined> {
  const { streams } = await nats.jetstreamManager({ checkAPI: false, timeout: ANSWER_MS });
  const subject = `${root}._.fleet.${storageKey(domain)}`;
  const [stream] = await streams.names(subject).next();
  if (stream === undefined) return (nats.info as { domain?: string } | undefined)?.domain === HUB ? null : undefined;
  const { state } = await streams.info(stream, { subjects_filter: subject });
  return state.subjects ? (await streams.getMessage(stream, { last_by_subj: subject })).time : null;
}

/** Throws at once what would otherwise look like an election that never ends. `root` is `troupe.NAMESPACE`. */
export async function checkReachable(nats: NatsConnection, root: string, domain: string): Promise<void> {
  if (await answers(nats, domain)) return;
  const lastSeen = await lastReportOf(nats, root, domain).catch(() => undefined);
  if (lastSeen === null) {
    const problem = `The domain ${quote(domain)} is unknown: no board of that name has reported to this hub. troupe fleet lists them.`;
    throw new TroupeError("UNKNOWN_DOMAIN", problem);
  }
  const problem = lastSeen
    ? `The domain ${quote(domain)} is offline. It was last seen at ${lastSeen.toISOString()}.`
    : `The domain ${quote(domain)} is offline or unknown, or the link from this server does not let it be used.`;
  throw new TroupeError("STORE_UNAVAILABLE", problem);
}

const foreignStore = (domain: string, what: string): TroupeError =>
  new TroupeError("ACCESS_DENIED", `The domain ${quote(domain)} names ${what}, which is not its own.`);

interface Protocol {
  publish(subject: string, ...rest: unknown[]): void;
}

/**
 * The client publishes on subjects that the far server gives it, such as that of an acknowledgement, and does so with
 * the hub's rights. From now on it refuses any that begins with none of these.
 */
function confine(nats: NatsConnection, domain: string, prefixes: readonly string[]): void {
  // Requests and acknowledgements do not go through the connection's own `publish`.
  const { protocol } = nats as unknown as { protocol: Protocol };
  const publish = protocol.publish.bind(protocol);
  protocol.publish = (subject, ...rest) => {
    const isOwn = !/\s/.test(subject) && prefixes.some((prefix) => subject.startsWith(prefix));
    if (!isOwn) throw foreignStore(domain, `the subject ${quote(subject)}`);
    publish(subject, ...rest);
  };
}

interface FarStore {
  namespace: string;
  domain: string;
  bucket: string;
  /** What its subjects begin with, by its own word. */
  root: string | undefined;
}

/** A board that gave the hub's subjects, or another board's, as its own would have the hub write there. */
export async function keepToOwnSubjects(nats: NatsConnection, store: FarStore): Promise<void> {
  const { namespace, domain, bucket, root = "" } = store;
  const shared = `troupe.${keyOf(namespace)}._`;
  if (root !== `troupe.${keyOf(namespace)}.${domain}` || bucket !== bucketOf(namespace, domain)) {
    // A store that began before its server had a domain keeps the plain names, which only one store may have.
    const { streams } = await nats.jetstreamManager({ checkAPI: false, timeout: ANSWER_MS });
    const isTaken = async () => (await streams.names(`${shared}.journal.>`).next()).length > 0;
    if (root !== shared || (await isTaken())) throw foreignStore(domain, `the subjects under ${quote(root)}`);
  }
  confine(nats, domain, [
    ...[
      `$JS.${domain}.API.`,
      `${root}.`,
      `$O.${bucket}.`,
      `${shared}.border.${domain}.`,
      `${shared}.fleet.`,
      `${toldBusPrefix(namespace, domain)}.`,
    ],
    ...[`$JS.ACK.${domain}.`, `$JS.ACK.${bucket}_COMMANDS.`, `$JS.ACK.${bucket}_TIMERS.`],
  ]);
}
