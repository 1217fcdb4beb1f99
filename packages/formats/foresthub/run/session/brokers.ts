import {
  type MqttBroker,
  type MqttConnection,
  mqttConnections,
  type MqttSubscription,
  type Qos,
  digestOf,
} from "#actors/mqtt";
import { digest, messageOf, type Services } from "#core";
import type { QueuedEvent } from "../graph/variables.ts";
import type { Inbox } from "./inbox.ts";
import type { BrokerUse, MqttChannel } from "./resources.ts";

/** A workflow's links to the outside. With `publish` and `subscribe` it takes the place of MQTT. */
export interface TransportSet {
  /** `broker` is the mapping's ref, and topics have their prefixes on. */
  publish?(message: { broker: string; topic: string; payload: string; qos: Qos; retain: boolean }): unknown;
  /** What `receive` gives resolves once the message is stored. */
  subscribe?(
    filter: { broker: string; topic: string },
    receive: (payload: string | Uint8Array) => Promise<void>,
  ): unknown;
  /** Called when the workflow stops. */
  closeAll(): unknown;
}

const listened = ({ channels }: BrokerUse) => channels.filter(({ listeners }) => listeners.length > 0);

/**
 * A client reads nothing while a message waits for room in the queue, not even the answer to a publish that the queue
 * waits for. So a workflow that listens publishes through a second client.
 */
export function publisherOf(use: BrokerUse): MqttBroker {
  const { will, clientId, ...rest } = use.broker;
  return listened(use).length === 0 ? use.broker : { ...rest, ...(clientId && { clientId: `${clientId}-out` }) };
}

/** One workflow's connections. */
export class Brokers {
  readonly #open: MqttConnection[] = [];
  /** While the workflow starts, nothing stores what arrives. That is only retained messages, which would come again. */
  #starting = false;

  constructor(
    private readonly key: string,
    private readonly uses: readonly BrokerUse[],
    private readonly transports: TransportSet | undefined,
    private readonly inbox: Inbox,
    private readonly services: Services,
  ) {}

  get #replaced(): boolean {
    return this.transports?.publish !== undefined || this.transports?.subscribe !== undefined;
  }

  /** The broker keeps what comes while the node is down under this id. 23 characters is what every broker takes. */
  #listenerOf({ broker, ref }: BrokerUse): MqttBroker {
    return {
      ...broker,
      clientId: broker.clientId || `troupe${digest(`${this.key}/${ref}`).replace(/[-_]/g, "").slice(0, 17)}`,
    };
  }

  /** Connects with no will and no session, which ends any session of that client id. */
  async #visit({ will, ...broker }: MqttBroker): Promise<void> {
    const connection = await this.services.get(mqttConnections).connect(broker);
    try {
      await connection.ready();
    } finally {
      await connection.close();
    }
  }

  /** Throws unless each broker can be used. A client id of its own leaves a running workflow's connection alone. */
  async probe(): Promise<void> {
    if (this.#replaced) return;
    const visits = this.uses.map((use) => {
      const { clientId } = this.#listenerOf(use);
      return this.#visit({ ...use.broker, clientId: `${clientId}-check` });
    });
    await Promise.all(visits);
  }

  async #deliver(
    { listeners }: MqttChannel,
    payload: Uint8Array,
    marks: Pick<QueuedEvent, "receipt" | "sighting"> = {},
  ): Promise<void> {
    const mustBeStored = marks.receipt !== undefined || this.#replaced;
    const offers = listeners.map(async ({ trigger, ...listener }) => {
      try {
        const event = { ...listener.decode(payload), ...marks };
        if (this.#starting || (!mustBeStored && this.inbox.hasRoom(trigger))) this.inbox.push(event);
        else await this.inbox.offer(event);
      } catch (error) {
        this.inbox.lose(trigger, `A payload cannot be decoded. ${messageOf(error)}`);
      }
    });
    await Promise.all(offers);
  }

  #subscriptionOf(channel: MqttChannel): MqttSubscription {
    const { topic, qos, listeners } = channel;
    let last: { id: string; stored: Promise<void> } | undefined;
    return {
      topic,
      qos,
      receive: (message) => {
        const { payload, packetId, duplicate: repeated } = message;
        const sighting = digestOf(message);
        if (packetId === undefined) return this.#deliver(channel, payload, { sighting });
        const id = `${packetId}:${digest(payload).slice(0, 6)}`;
        // A message that waits past the keep-alive comes again on a new connection, while its first copy still waits.
        if (!repeated || last?.id !== id)
          last = { id, stored: this.#deliver(channel, payload, { receipt: { id, repeated }, sighting }) };
        return last.stored;
      },
      refuse: (reason) => listeners.forEach(({ trigger }) => this.inbox.lose(trigger, reason)),
    };
  }

  async #connect(use: BrokerUse, fresh: boolean): Promise<void> {
    const connections = this.services.get(mqttConnections);
    const subscriptions = listened(use).map((each) => this.#subscriptionOf(each));
    const opened: MqttConnection[] = [];
    if (subscriptions.length > 0) {
      if (fresh && use.broker.clientId) await this.#visit(use.broker);
      opened.push(await connections.connect(this.#listenerOf(use), { subscriptions }));
    }
    if (subscriptions.length === 0 || use.publishes) opened.push(await connections.connect(publisherOf(use)));
    this.#open.push(...opened);
    if (fresh) for (const connection of opened) await connection.ready();
  }

  /** A workflow that starts needs its brokers. One that carries on does without, until they are back. */
  async connect(fresh: boolean): Promise<void> {
    this.#starting = fresh;
    for (const use of this.uses) {
      if (!this.#replaced) await this.#connect(use, fresh);
      for (const channel of listened(use)) {
        const filter = { broker: use.ref, topic: (use.broker.subscribePrefix ?? "") + channel.topic };
        await this.transports?.subscribe?.(filter, (payload) => this.#deliver(channel, Buffer.from(payload)));
      }
    }
    this.#starting = false;
  }

  /** With `forget`, the brokers keep nothing more for this workflow. */
  async close(forget: boolean): Promise<void> {
    const wereConnected = this.#open.every(({ connected }) => connected) && this.#open.length > 0;
    await Promise.all(this.#open.splice(0).map((connection) => connection.close()));
    if (!forget || !wereConnected) return;
    const listening = this.uses.filter((use) => listened(use).length > 0);
    await Promise.allSettled(listening.map((use) => this.#visit(this.#listenerOf(use))));
  }
}
