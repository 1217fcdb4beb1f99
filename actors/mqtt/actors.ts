import { randomUUID } from "node:crypto";
import {
  checkOptions,
  digest,
  type Executor,
  executor,
  hasCode,
  messageOf,
  type OptionRules,
  type Place,
  PLACE_OPTIONS,
  quote,
  storage,
  type Trigger,
  type TriggerContext,
} from "#core";
import { trigger } from "../triggers/trigger.ts";
import {
  addressOf,
  BROKER_OPTIONS,
  brokerProblems,
  type MqttBroker,
  type Qos,
  qosProblem,
  refuse,
  topicProblem,
} from "./broker.ts";
import type { MqttConnection, MqttDelivery } from "./connection.ts";
import { mqttConnections } from "./connections.ts";
import { mqttOutbox, type MqttReceipt } from "./outbox.ts";
import { decodePayload, encodePayload, formatProblem, type PayloadFormat } from "./payloads.ts";
import { fireOnce } from "./retained.ts";
import { computedTopic, type MqttTopic } from "./topics.ts";

export interface MqttPublishOptions<In> {
  id: string;
  /** Its settings, or just its URL. */
  broker: MqttBroker | string;
  /** A function may give a list of levels, each of which stays one level whatever text it holds. */
  topic: string | ((message: In) => MqttTopic);
  /** What to publish, if not the whole message. */
  payload?: (message: In) => unknown;
  format?: PayloadFormat;
  /** Default: 1. */
  qos?: Qos;
  retain?: boolean;
}

export interface MqttMessagesOptions {
  /** Default: derived from the topic. */
  id?: string;
  broker: MqttBroker | string;
  /** A filter, which may have `+` and `#`. */
  topic: string;
  format?: PayloadFormat;
  /** Default: 1. */
  qos?: Qos;
  /** Names this trigger's session on the broker. Default: one that is its own, and the same at each start. */
  clientId?: string;
  place?: Place;
}

export interface MqttMessage<Payload = unknown> {
  /** The whole topic, with any prefix. */
  topic: string;
  payload: Payload;
  /** The broker had kept it from before the subscription. It fires once, however often the trigger subscribes. */
  retain: boolean;
  /** The broker has sent it before, so it may have started a run already. */
  duplicate: boolean;
}

const toBroker = (given: MqttBroker | string): MqttBroker =>
  typeof given === "string" ? { url: given } : { ...given };

const PUBLISH_OPTIONS: OptionRules<MqttPublishOptions<never>> = {
  id: "string",
  broker: ["string", BROKER_OPTIONS],
  topic: "any",
  payload: "any",
  format: "any",
  qos: "any",
  retain: "boolean",
};

const MESSAGES_OPTIONS: OptionRules<MqttMessagesOptions> = {
  id: "string",
  broker: ["string", BROKER_OPTIONS],
  topic: "any",
  format: "any",
  qos: "any",
  clientId: "any",
  place: PLACE_OPTIONS,
};

/** Publishes each message through the broker's outbox. It goes on once the message is stored, broker or no broker. */
export function mqttPublish<In = unknown>(options: MqttPublishOptions<In>): Executor<In, MqttReceipt> {
  checkOptions("mqttPublish()", options, PUBLISH_OPTIONS);
  const { id, broker: given, topic, payload, format = "auto", qos, retain } = options;
  const broker = toBroker(given);
  refuse("mqttPublish()", [
    ...brokerProblems(broker),
    typeof topic !== "function" && topicProblem(topic, "publish"),
    payload !== undefined && typeof payload !== "function" && "payload must be a function of the message",
    formatProblem(format),
    qosProblem(qos),
  ]);
  const outbox = mqttOutbox(broker);
  return executor({
    id,
    uses: [outbox.actor],
    // With state it takes one message at a time, which keeps their order.
    state: () => ({}),
    execute: (message: In, ctx) =>
      outbox.publish(ctx, {
        topic: typeof topic === "function" ? computedTopic(topic(message), broker.publishPrefix) : topic,
        payload: encodePayload(payload ? payload(message) : message, format),
        qos,
        retain,
      }),
  });
}

/** Two stores with the same code, as on two boards, must not take each other's session. */
async function sessionOf(
  { service, workflow }: TriggerContext<never>,
  id: string,
  broker: MqttBroker,
): Promise<string> {
  const store = service(storage);
  const name = "mqtt-sessions";
  const seed = (await store.read(name)) ?? (await store.update(name, (known) => known ?? randomUUID()));
  const own = Buffer.from(digest(JSON.stringify([seed, workflow, id])), "base64url").toString("hex");
  return broker.clientId ? `${broker.clientId}-${own.slice(0, 8)}` : `troupe${own.slice(0, 16)}`;
}

/** Fires for each message on a topic, and acknowledges it once it is stored. One node listens at a time. */
export function mqttMessages<Payload = unknown>(options: MqttMessagesOptions): Trigger<MqttMessage<Payload>> {
  checkOptions("mqttMessages()", options, MESSAGES_OPTIONS);
  const { broker: given, topic, id = `mqtt ${topic}`, format = "auto", qos, clientId, place } = options;
  const broker = toBroker(given);
  refuse("mqttMessages()", [
    ...brokerProblems({ ...broker, ...(clientId !== undefined && { clientId }) }),
    topicProblem(typeof topic === "string" ? (broker.subscribePrefix ?? "") + topic : topic, "subscribe"),
    formatProblem(format),
    qosProblem(qos),
  ]);

  async function start(ctx: TriggerContext<MqttMessage<Payload>>): Promise<void> {
    async function fire({ topic, payload: bytes, retain, duplicate }: MqttDelivery): Promise<void> {
      let payload: Payload;
      try {
        payload = decodePayload(bytes, format) as Payload;
      } catch (error) {
        const reason = `The message on ${quote(topic)} cannot be read: ${messageOf(error)}.`;
        connection.problems.count("undecodable", reason);
        return ctx.refuse(reason);
      }
      // What the workflow can never take is counted and let go. Any other failure keeps the message at the broker.
      await ctx.fire({ topic, payload, retain, duplicate }).catch((error: unknown) => {
        const reason = `The message on ${quote(topic)} is refused: ${messageOf(error)}`;
        if (!hasCode(error, "INVALID_INPUT", "UNSTORABLE_VALUE")) throw error;
        connection.problems.count("refused", reason);
        return hasCode(error, "UNSTORABLE_VALUE") ? ctx.refuse(reason) : undefined;
      });
    }
    const subscriber = JSON.stringify([ctx.workflow, id, addressOf(broker)]);
    const receive = (message: MqttDelivery) => fireOnce(ctx.service(storage), subscriber, message, () => fire(message));
    const session = { ...broker, clientId: clientId ?? (await sessionOf(ctx, id, broker)) };
    const subscriptions = [{ topic, qos, receive, refuse: ctx.refuse }];
    const connection: MqttConnection = await ctx.service(mqttConnections).connect(session, { subscriptions });
    if (ctx.signal.aborted) return connection.close();
    ctx.signal.addEventListener("abort", () => void connection.close());
    // A node must start without its broker, and the connection has logged why.
    await connection.ready().catch(() => undefined);
  }
  return trigger({ id, place, single: true, listen: (ctx) => ctx.starting(start(ctx)) });
}
