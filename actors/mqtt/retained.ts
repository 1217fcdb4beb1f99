import { digest, type Storage } from "#core";
import type { MqttDelivery } from "./connection.ts";

/**
 * A broker sends its retained messages at each subscription. To fire each only once, a subscriber remembers what every
 * topic has carried: MQTT 3.1.1 does not tell whether a message that arrives live will also be retained.
 */

/** What is remembered of a message. Its topic and payload are digests. */
export type MessageDigest = Pick<MqttDelivery, "qos" | "retain"> & { topic: string; payload: string };

/** By topic, the least recently changed first: its latest payloads, newest first, and the last that came as retained. */
export type TopicHistory = Map<string, { latest: string[]; retained?: string }>;

const REMEMBERED_PAYLOADS = 8;
const REMEMBERED_TOPICS = 256;
/** A trigger spreads its topics over this many stored values, so that a message rewrites only a small one. */
const SHARDS = 64;

const short = (data: string | Uint8Array) => digest(data).slice(0, 11);

export const digestOf = ({ topic, payload, qos, retain }: MqttDelivery): MessageDigest => ({
  topic: short(topic),
  payload: short(payload),
  qos,
  retain,
});

/**
 * A broker keeps no QoS 0 message for an absent subscriber, so at QoS 0 an earlier payload may have been published anew.
 * At QoS 1 that would have arrived through the session.
 */
export function isRepeat(history: TopicHistory, { topic, payload, qos, retain }: MessageDigest): boolean {
  const known = retain ? history.get(topic) : undefined;
  if (!known) return false;
  return qos === 0 ? known.latest[0] === payload : known.retained === payload || known.latest.includes(payload);
}

/** Adds the message to the history, and gives whether that has changed it. */
export function noteMessage(history: TopicHistory, seen: MessageDigest): boolean {
  const { topic, payload, retain } = seen;
  const { latest: before = [], retained } = history.get(topic) ?? {};
  const isNews = !isRepeat(history, seen) && before[0] !== payload;
  if (!isNews && (!retain || retained === payload)) return false;
  const latest = isNews ? [payload, ...before.filter((each) => each !== payload)] : before;
  history.delete(topic);
  history.set(topic, { latest: latest.slice(0, REMEMBERED_PAYLOADS), retained: retain ? payload : retained });
  if (history.size > REMEMBERED_TOPICS) history.delete([...history.keys()][0] as string);
  return true;
}

/** Calls `fire` unless the message is a retained one that `subscriber` has had. The history is in the store. */
export async function fireOnce(store: Storage, subscriber: string, message: MqttDelivery, fire: () => Promise<void>) {
  const seen = digestOf(message);
  const name = `mqtt-topics/${short(subscriber)}/${Buffer.from(seen.topic, "base64url").readUInt8() % SHARDS}`;
  const stored = await store.read(name);
  const history = (stored instanceof Map ? stored : new Map()) as TopicHistory;
  if (!isRepeat(history, seen)) await fire();
  if (!noteMessage(history, seen)) return;
  // The message is stored by now, and throwing would have it fired again.
  await store.update(name, () => history).catch(() => undefined);
}
