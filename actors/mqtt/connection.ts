import { randomBytes } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { readFile } from "node:fs/promises";
import { setTimeout as delay } from "node:timers/promises";
import type { IClientOptions, IPublishPacket, MqttClient } from "mqtt";
import { ProblemCounter } from "#actors/common";
import { type Logger, messageOf, quote, TroupeError } from "#core";
import { decodeText } from "#io";
import { addressOf, matches, type MqttBroker, type Qos } from "./broker.ts";
import { MAX_PAYLOAD_BYTES } from "./payloads.ts";

export interface MqttDelivery {
  /** The whole topic, with any prefix. */
  topic: string;
  payload: Uint8Array;
  qos: Qos;
  retain: boolean;
  /** The broker has sent it before, and it may have been stored then. */
  duplicate: boolean;
  /** The same when the broker sends it again. There is none at QoS 0. */
  packetId?: number;
}

export interface MqttSubscription {
  /** A filter. The broker's `subscribePrefix` is put before it. */
  topic: string;
  /** Default: 1. At 0 the broker keeps nothing for later. 2 is asked for as 1, which survives a crash. */
  qos?: Qos;
  /** Stores the message, which is acknowledged when this resolves. If it rejects, it is called again. */
  receive(message: MqttDelivery): unknown;
  /** Hears why a message was dropped before it came to `receive`. */
  refuse?: (reason: string) => unknown;
}

export interface ConnectOptions {
  subscriptions?: MqttSubscription[];
  /** The client id if the broker's settings have none. With subscriptions it must be the same at each start. */
  clientId?: string;
}

/** A message as it goes out, with its prefix on. */
export interface Outgoing {
  topic: string;
  payload: Uint8Array;
  qos: Qos;
  retain: boolean;
}

export type MqttProblem = "lost" | "undecodable" | "oversized" | "unmatched" | "unstored" | "refused";

const WAIT_MS = 10_000;
const RECONNECT_MS = 500;
const GOODBYE_MS = 250;
const KEEPALIVE_S = 15;

const pem = async (value?: string) =>
  value === undefined || value.includes("-----BEGIN") ? value : decodeText(await readFile(value), value);

/** Waits for `work`, unless the signal aborts first. */
function until(work: Promise<unknown>, signal: AbortSignal, failure: () => Error): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(failure());
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    void work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

/** One client of one broker. It reconnects and subscribes again for as long as it is open. */
export class MqttConnection {
  readonly address: string;
  readonly problems: ProblemCounter<MqttProblem>;
  readonly #client: Promise<MqttClient | undefined>;
  readonly #changes = new EventEmitter().setMaxListeners(0);
  /** Aborts when the present network connection ends. */
  #line = new AbortController();
  #connected = false;
  #subscribed = false;
  #failure: string | undefined;
  #flight: { id: string; done: Promise<void> } | undefined;
  #slow = false;
  #closed = false;

  constructor(
    readonly broker: MqttBroker,
    private readonly options: ConnectOptions,
    private readonly log: Logger,
  ) {
    this.address = addressOf(broker);
    this.problems = new ProblemCounter(log);
    this.#line.abort();
    this.#client = this.#start().catch((error: unknown) => void this.#fail(messageOf(error)));
  }

  get connected(): boolean {
    return this.#connected;
  }

  get closed(): boolean {
    return this.#closed;
  }

  /** Whether it is known to be down or slow, so that waiting for it would be of no use. */
  get ailing(): boolean {
    return this.#failure !== undefined || this.#slow;
  }

  /** Resolves once it is connected and subscribed. It throws at the first failure, though the client goes on trying. */
  async ready(): Promise<void> {
    if (this.#subscribed) return;
    const signal = AbortSignal.timeout(WAIT_MS);
    while (!this.#subscribed) {
      this.#slow ||= signal.aborted;
      const reason = this.#failure ?? (signal.aborted ? "it does not answer" : undefined);
      if (reason) throw new TroupeError("BROKER_UNAVAILABLE", `Cannot use the broker ${this.address}: ${reason}`);
      await once(this.#changes, "change", { signal }).catch(() => undefined);
    }
  }

  /** Waits through any failures, until it is connected or closed. */
  async untilConnected(signal: AbortSignal): Promise<void> {
    while (!this.connected && !this.#closed) await once(this.#changes, "change", { signal });
  }

  /**
   * Resolves when the broker has the message. What fails here is the outbox's to send again. A caller that has given up
   * waiting may come back with the same `id`, and goes on waiting for the same message.
   */
  async publish(id: string, message: Outgoing, signal: AbortSignal): Promise<void> {
    if (this.#flight?.id !== id) this.#flight = { id, done: this.#send(message) };
    const flight = this.#flight;
    const landed = flight.done.then(
      () => void (this.#slow = false),
      (error: unknown) => {
        if (this.#flight === flight) this.#flight = undefined;
        throw error;
      },
    );
    await until(landed, signal, () => {
      this.#slow = true;
      return new TroupeError("TIMEOUT", `The broker ${this.address} is slow to answer.`);
    });
  }

  async #send({ topic, payload, qos, retain }: Outgoing): Promise<void> {
    const client = await this.#client;
    const lost = () => new TroupeError("BROKER_UNAVAILABLE", `The broker ${this.address} is out of reach.`);
    if (!client || !this.connected) throw lost();
    await until(client.publishAsync(topic, Buffer.from(payload), { qos, retain }), this.#line.signal, lost);
  }

  /** Says goodbye, so that the will is not sent. The broker keeps the session. */
  async close(): Promise<void> {
    if (this.#closed) return;
    this.#closed = true;
    const client = await this.#client;
    const polite = this.connected;
    this.#drop();
    this.#fail("the connection is closed");
    if (!client) return;
    await Promise.race([client.endAsync(!polite).catch(() => undefined), delay(GOODBYE_MS, undefined, { ref: false })]);
    client.stream.destroy();
  }

  async #start(): Promise<MqttClient | undefined> {
    const { url, username, password, will, tls = {} } = this.broker;
    const login = new URL(url);
    const [{ connect }, ca, cert, key] = await Promise.all([import("mqtt"), pem(tls.ca), pem(tls.cert), pem(tls.key)]);
    if (this.#closed) return undefined;
    const settings: IClientOptions = {
      clientId: this.broker.clientId || (this.options.clientId ?? `troupe${randomBytes(8).toString("hex")}`),
      username: username || decodeURIComponent(login.username) || undefined,
      password: password || decodeURIComponent(login.password) || undefined,
      will: will && { ...will, payload: Buffer.from(will.payload ?? "") },
      clean: !this.options.subscriptions?.length,
      resubscribe: false,
      queueQoSZero: false,
      // The cache is 65,536 small buffers, some 7 MiB.
      writeCache: false,
      keepalive: KEEPALIVE_S,
      connectTimeout: WAIT_MS,
      reconnectPeriod: RECONNECT_MS,
      reconnectOnConnackError: true,
      ...{ ca, cert, key },
    };
    const client = connect(this.address, settings);
    client.handleMessage = (packet, done) => void this.#take(packet).then(done);
    // What the broker has kept for the session can come before the client says that it is connected.
    client.on("packetreceive", (packet) => {
      if (packet.cmd === "connack" && !packet.returnCode && !this.#closed) this.#line = new AbortController();
    });
    client.on("connect", () => void this.#subscribe(client));
    client.on("error", (error) => this.#fail(error.message || String("code" in error ? error.code : error)));
    client.on("close", () => {
      this.#drop(client);
      this.#fail(this.#failure ?? "the connection was closed");
    });
    return client;
  }

  async #subscribe(client: MqttClient): Promise<void> {
    const { signal } = this.#line;
    if (signal.aborted) return;
    this.#connected = true;
    this.#changes.emit("change");
    (client.stream as { setNoDelay?: (on: boolean) => void }).setNoDelay?.(true);
    if (this.#failure) this.log.info(`The broker ${this.address} is in reach again.`);
    this.#failure = undefined;
    this.#slow = false;
    try {
      for (const { topic, qos = 1 } of this.options.subscriptions ?? []) {
        await client.subscribeAsync(this.#filterOf(topic), { qos: qos === 0 ? 0 : 1 });
      }
      this.#subscribed = !signal.aborted;
      this.#changes.emit("change");
    } catch (error) {
      if (!signal.aborted) this.#fail(`it refused a subscription: ${messageOf(error)}`);
    }
  }

  #filterOf(topic: string): string {
    return (this.broker.subscribePrefix ?? "") + topic;
  }

  /** The client would send unfinished messages again by itself, beside the outbox and out of its order. */
  #drop(client?: MqttClient): void {
    this.#line.abort();
    this.#connected = this.#subscribed = false;
    for (const id of Object.keys(client?.outgoing ?? {})) client?.removeOutgoingMessage(Number(id));
  }

  #fail(reason: string): void {
    if (!this.#failure && !this.#closed)
      this.problems.count("lost", `Cannot use the broker ${this.address}: ${reason}`);
    this.#failure = reason;
    this.#changes.emit("change");
  }

  /** Gives an error if the message must not be acknowledged. The client reads no other until this has resolved. */
  async #take({ topic, payload, qos, retain, dup, messageId }: IPublishPacket): Promise<Error | undefined> {
    const { signal } = this.#line;
    const subscriptions = (this.options.subscriptions ?? []).filter((each) =>
      matches(this.#filterOf(each.topic), topic),
    );
    if (subscriptions.length === 0) {
      return void this.problems.count("unmatched", `No subscription wants the message on ${quote(topic)}.`);
    }
    const refusal = payload.length > MAX_PAYLOAD_BYTES && `A message on ${quote(topic)} is past 1 MiB, and is dropped.`;
    if (refusal) this.problems.count("oversized", refusal);
    const message = {
      topic,
      payload: new Uint8Array(Buffer.from(refusal ? "" : payload)),
      qos,
      retain,
      duplicate: dup,
      packetId: messageId,
    };
    for (const subscription of subscriptions) {
      for (let waitMs = 50; !signal.aborted; waitMs = Math.min(waitMs * 2, 2000)) {
        try {
          await (refusal ? subscription.refuse?.(refusal) : subscription.receive(message));
          break;
        } catch (error) {
          this.problems.count("unstored", `A message on ${quote(topic)} waits to be stored: ${messageOf(error)}`);
          await delay(waitMs, undefined, { signal }).catch(() => undefined);
        }
      }
    }
    return signal.aborted ? new Error("The broker will send it again.") : undefined;
  }
}
