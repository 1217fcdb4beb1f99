import { type Context, executor, type Executor, TroupeError } from "#core";
import { encodeText } from "#io";
import {
  addressOf,
  brokerProblems,
  identityOf,
  type MqttBroker,
  type Qos,
  qosProblem,
  refuse,
  topicProblem,
} from "./broker.ts";
import type { Outgoing } from "./connection.ts";
import { mqttConnections } from "./connections.ts";
import { MAX_PAYLOAD_BYTES } from "./payloads.ts";

export interface MqttPublication {
  /** The broker's `publishPrefix` is put before it. */
  topic: string;
  /** Sent as it is. */
  payload: string | Uint8Array;
  /** Default: 1. */
  qos?: Qos;
  retain?: boolean;
}

export interface MqttReceipt {
  /** The whole topic. */
  topic: string;
  /** Whether the broker has it already. If not, it waits in the outbox. */
  sent: boolean;
}

interface OutboxState {
  /** By number, from `first` up to `next`: a list would be copied whole for each message. */
  waiting: Record<number, Outgoing>;
  first: number;
  next: number;
  bytes: number;
}

type OutboxContext = Context<unknown, OutboxState>;

const MAX_WAITING = 10_000;
const MAX_WAITING_MIB = 16;
const BATCH = 32;
/** How long the alarm's handler watches for the broker, before it stores its alarm again. */
const WATCH_MS = 60_000;
/** How long a publisher waits to hear that its message has gone out. */
const PUBLISH_WAIT_MS = 1000;
const RETRY_MS = 250;

const sizeOf = ({ topic, payload }: Outgoing) => topic.length + payload.length;

/**
 * Sends the oldest messages in order, for a short while or, if `watching`, until the actor is needed. A message that is
 * then still in flight stays with the connection, which does not send it twice.
 */
async function sendSome(broker: MqttBroker, ctx: OutboxContext, watching: boolean): Promise<void> {
  const { state } = ctx;
  const count = Math.min(state.next - state.first, BATCH);
  const sent = await ctx.step("publish", async ({ signal }) => {
    const connection = await ctx.service(mqttConnections).publisher(broker);
    if (!watching && connection.degraded) return 0;
    const stop = new AbortController();
    const giveUp = () => stop.abort();
    let timer: NodeJS.Timeout | undefined;
    signal.addEventListener("abort", giveUp, { once: true });
    if (watching) Promise.race([ctx.needed(Date.now() + WATCH_MS), ctx.halted()]).then(giveUp, giveUp);

    let taken = 0;
    try {
      await (watching ? connection.untilConnected(stop.signal) : connection.ready());
      if (!watching) timer = setTimeout(giveUp, PUBLISH_WAIT_MS);
      for (; taken < count; taken++) {
        const number = state.first + taken;
        await connection.publish(`${ctx.runId} ${number}`, state.waiting[number] as Outgoing, stop.signal);
      }
    } catch {
      // The connection has logged any fault, and the rest stays here.
    }
    clearTimeout(timer);
    return taken;
  });
  for (const end = state.first + sent; state.first < end; state.first++) {
    state.bytes -= sizeOf(state.waiting[state.first] as Outgoing);
    delete state.waiting[state.first];
  }
  ctx.setAlarm(state.first < state.next ? ctx.now() + (sent === 0 ? RETRY_MS : 0) : undefined);
}

/** By the brokers' identities, since a graph can hold only one executor of an id. The latest settings count. */
const known = new Map<string, { broker: MqttBroker; actor: Executor<Outgoing, boolean> }>();

function outboxActor(identity: string, settings: () => MqttBroker): Executor<Outgoing, boolean> {
  return executor({
    id: `mqtt-outbox:${identity}`,
    key: () => "outbox",
    state: (): OutboxState => ({ waiting: {}, first: 0, next: 0, bytes: 0 }),
    async execute(message: Outgoing, ctx: OutboxContext) {
      const { state } = ctx;
      if (state.next - state.first >= MAX_WAITING || state.bytes + sizeOf(message) > MAX_WAITING_MIB * 2 ** 20) {
        const limit = `${MAX_WAITING} messages or ${MAX_WAITING_MIB} MiB`;
        throw new TroupeError("QUEUE_FULL", `The outbox for ${addressOf(settings())} is full: it holds ${limit}.`);
      }
      state.waiting[state.next++] = message;
      state.bytes += sizeOf(message);
      await sendSome(settings(), ctx, false);
      return state.first === state.next;
    },
    alarm: (ctx) => sendSome(settings(), ctx, true),
  });
}

export interface MqttOutbox {
  /** The keyed actor that holds what the broker has not yet taken. List it in the `uses` of what publishes. */
  readonly actor: Executor<Outgoing, boolean>;
  /** Stores a message, once, and sends it if the broker is in reach. It is a wait, so no step can make it. */
  publish(ctx: Context, message: MqttPublication): Promise<MqttReceipt>;
}

export function mqttOutbox(broker: MqttBroker): MqttOutbox {
  refuse("Cannot publish to the broker", brokerProblems(broker));
  const identity = identityOf(broker);
  const actor = known.get(identity)?.actor ?? outboxActor(identity, () => known.get(identity)?.broker ?? broker);
  known.set(identity, { broker, actor });
  return {
    actor,
    async publish(ctx, { topic: bare, payload: given, qos = 1, retain = false }) {
      const topic = (broker.publishPrefix ?? "") + bare;
      const payload = new Uint8Array(typeof given === "string" ? encodeText(given, "The payload") : given);
      refuse("Cannot publish", [
        topicProblem(typeof bare === "string" ? topic : bare, "publish"),
        qosProblem(qos),
        payload.length > MAX_PAYLOAD_BYTES && "the payload is past 1 MiB",
      ]);
      return { topic, sent: await ctx.call(actor, { topic, payload, qos, retain }) };
    },
  };
}
