import { randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import type { IClientOptions, IPublishPacket, MqttClient } from "mqtt";
import { createActor, waitFor } from "xstate";
import { ProblemCounter } from "#actors/common";
import { type Logger, messageOf, quote, TroupeError } from "#core";
import { backoffMs, decodeText, pause } from "#io";
import { addressOf, matches, type MqttBroker, type Qos } from "./broker.ts";
import { connectionMachine } from "./connection-machine.ts";
import { MAX_PAYLOAD_BYTES } from "./payloads.ts";

export interface MqttDelivery extends Outgoing {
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

/** A message as it travels, with any prefix on its topic. */
export interface Outgoing {
  topic: string;
  payload: Uint8Array;
  qos: Qos;
  retain: boolean;
}

export type MqttProblem = "lost" | "undecodable" | "oversized" | "unmatched" | "unstored" | "refused";

const WAIT_MS = 10_000;
const RECONNECT_MS = 500;
const STORE_RETRY = { firstMs: 50, longestMs: 2000 };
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
  readonly #actor;
  #client: MqttClient | undefined;
  /** Aborts when the present network connection ends. */
  #online = new AbortController();
  #flight: { id: string; done: Promise<void> } | undefined;

  constructor(
    readonly broker: MqttBroker,
    private readonly options: ConnectOptions,
    private readonly log: Logger,
  ) {
    this.address = addressOf(broker);
    this.problems = new ProblemCounter(log);
    const machine = connectionMachine({
      createClient: () => this.#createClient(),
      subscribe: () => this.#subscribe(),
      disconnect: async () => this.#client?.endAsync(),
      destroy: () => this.#client?.end(true).stream.destroy(),
      goOnline: () => (this.#online = new AbortController()),
      goOffline: () => this.#online.abort(),
      reportLoss: (reason) => this.problems.count("lost", `Cannot use the broker ${this.address}: ${reason}`),
      reportRecovery: () => log.info(`The broker ${this.address} is in reach again.`),
    });
    this.#actor = createActor(machine).start();
  }

  get connected(): boolean {
    return this.#actor.getSnapshot().hasTag("connected");
  }

  get closed(): boolean {
    return this.#actor.getSnapshot().matches({ health: "closed" });
  }

  /** Whether it is known to be down or slow, so that waiting for it would be of no use. */
  get degraded(): boolean {
    return !this.#actor.getSnapshot().matches({ health: "prompt" });
  }

  /** Resolves once it is connected and subscribed. It throws at the first failure, though the client goes on trying. */
  async ready(): Promise<void> {
    const known = waitFor(this.#actor, (now) => now.hasTag("ready") || now.hasTag("unusable"), { timeout: WAIT_MS });
    const state = await known.catch(() => this.#actor.send({ type: "slow" }));
    if (state?.hasTag("ready")) return;
    const reason = state?.context.reason ?? "it does not answer";
    throw new TroupeError("BROKER_UNAVAILABLE", `Cannot use the broker ${this.address}: ${reason}`);
  }

  /** Waits through any failures, until it is connected or closed. */
  async untilConnected(signal: AbortSignal): Promise<void> {
    await waitFor(this.#actor, () => this.connected || this.closed, { signal });
  }

  /**
   * Resolves when the broker has the message. What fails here is the outbox's to send again. A caller that has given up
   * waiting may come back with the same `id`, and goes on waiting for the same message.
   */
  async publish(id: string, message: Outgoing, signal: AbortSignal): Promise<void> {
    if (this.#flight?.id !== id) this.#flight = { id, done: this.#send(message) };
    const flight = this.#flight;
    const landed = flight.done.then(
      () => this.#actor.send({ type: "answered" }),
      (error: unknown) => {
        if (this.#flight === flight) this.#flight = undefined;
        throw error;
      },
    );
    await until(landed, signal, () => {
      this.#actor.send({ type: "slow" });
      return new TroupeError("TIMEOUT", `The broker ${this.address} is slow to answer.`);
    });
  }

  async #send({ topic, payload, qos, retain }: Outgoing): Promise<void> {
    const lost = () => new TroupeError("BROKER_UNAVAILABLE", `The broker ${this.address} is out of reach.`);
    if (!this.#client || !this.connected) throw lost();
    await until(this.#client.publishAsync(topic, Buffer.from(payload), { qos, retain }), this.#online.signal, lost);
  }

  /** Disconnects in order, so that the will is not sent. The broker keeps the session. */
  async close(): Promise<void> {
    this.#actor.send({ type: "close", error: "the connection is closed" });
    await waitFor(this.#actor, (state) => state.matches({ network: "closed" }));
  }

  async #createClient(): Promise<void> {
    const { url, username, password, will, tls = {} } = this.broker;
    const login = new URL(url);
    const [{ connect }, ca, cert, key] = await Promise.all([import("mqtt"), pem(tls.ca), pem(tls.cert), pem(tls.key)]);
    if (this.closed) return;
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
    const client = (this.#client = connect(this.address, settings));
    const actor = this.#actor;
    client.handleMessage = (packet, done) => void this.#take(packet).then(done);
    client.on("packetreceive", (packet) => {
      if (packet.cmd === "connack" && !packet.returnCode) actor.send({ type: "accepted" });
    });
    client.on("connect", () => actor.send({ type: "connected" }));
    client.on("error", (error) =>
      actor.send({ type: "failed", error: error.message || ("code" in error ? error.code : error) }),
    );
    client.on("close", () => {
      actor.send({ type: "dropped", error: "the connection was closed" });
      // The client would send unfinished messages again by itself, beside the outbox and out of its order.
      for (const id of Object.keys(client.outgoing)) client.removeOutgoingMessage(Number(id));
    });
  }

  async #subscribe(): Promise<void> {
    (this.#client?.stream as { setNoDelay?: (on: boolean) => void }).setNoDelay?.(true);
    for (const { topic, qos = 1 } of this.options.subscriptions ?? []) {
      await this.#client?.subscribeAsync(this.#filterOf(topic), { qos: qos === 0 ? 0 : 1 });
    }
  }

  #filterOf(topic: string): string {
    return (this.broker.subscribePrefix ?? "") + topic;
  }

  /** Gives an error if the message must not be acknowledged. The client reads no other until this has resolved. */
  async #take({ topic, payload, qos, retain, dup, messageId }: IPublishPacket): Promise<Error | undefined> {
    const { signal } = this.#online;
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
      for (let failures = 0; !signal.aborted; failures++) {
        try {
          await (refusal ? subscription.refuse?.(refusal) : subscription.receive(message));
          break;
        } catch (error) {
          this.problems.count("unstored", `A message on ${quote(topic)} waits to be stored: ${messageOf(error)}`);
          await pause(backoffMs(STORE_RETRY, failures), { signal });
        }
      }
    }
    return signal.aborted ? new Error("The broker will send it again.") : undefined;
  }
}
