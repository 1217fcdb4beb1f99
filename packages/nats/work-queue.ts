import { AckPolicy, ConsumerEvents, type ConsumerInfo, type ConsumerMessages, type JsMsg, nanos } from "nats";
import { type Connection, onReconnect } from "./connection.ts";
import { apiCodeOf, NO_CONSUMER } from "./errors.ts";
import { retryDuringElection } from "./retry.ts";
import { batchFor, pullSubject } from "./stream-reader.ts";
import type { Layout, Stream } from "./streams.ts";
import { Sweeper, type SweptQueue } from "./sweeper.ts";

/** A frozen process goes on being sent messages until its request lapses. */
const PULL_MS = 2000;
const BATCH = 100;

/**
 * A board's consumers are kept in memory, since the server would write a file for each delivery and each answer. A work
 * queue holds all that is unanswered, so a consumer that is made again after a restart delivers just that.
 */
export const queueStream = (layout: Layout, kind: "commands" | "timers") => ({
  ...layout[kind],
  inMemory: layout.isBoard,
});

/** Joins the durable consumer `name`, which takes the stream's subjects under `name`. Gives a function that leaves it.
 * While a promise that `callback` gave is pending, no more messages are asked for. */
export async function joinQueue(
  connection: Connection,
  stream: Stream & { inMemory: boolean },
  name: string,
  ackWaitMs: number,
  callback: (message: JsMsg) => Promise<void> | void,
  asleep: SweptQueue["asleep"] = () => false,
): Promise<() => Promise<void>> {
  const { manager, jetstream, denials, deletions, report } = connection;
  const find = async () => {
    const info = await manager.consumers.info(stream.name, name);
    if (!stream.inMemory || info.config.mem_storage) return info;
    // An earlier release made it, and where it is kept cannot be changed.
    await manager.consumers.delete(stream.name, name);
    return manager.consumers.info(stream.name, name);
  };
  const findOrAdd = (): Promise<ConsumerInfo> =>
    find().catch((error: unknown) => {
      if (apiCodeOf(error) !== NO_CONSUMER) throw error;
      return manager.consumers.add(stream.name, {
        durable_name: name,
        filter_subject: `${stream.prefix}.${name}.>`,
        ack_policy: AckPolicy.Explicit,
        ack_wait: nanos(ackWaitMs),
        // Tickets and sleeping timers stay unacknowledged for as long as they matter.
        max_ack_pending: -1,
        max_deliver: -1,
        ...(stream.inMemory && { mem_storage: true }),
      });
    });
  const ensure = () => deletions.guard(stream, findOrAdd());
  const messages = await retryDuringElection(connection, async () => {
    const info = await ensure();
    const pulling = await jetstream.consumers.getPullConsumerFor(info).consume({
      max_messages: batchFor(info, BATCH),
      expires: PULL_MS,
      idle_heartbeat: PULL_MS / 2,
      // With `bind`, the client meets silence by pulling again at once, rather than by asking and backing off.
      bind: true,
    });
    // The client sends each pull from within this loop.
    const deliver = async () => {
      for await (const message of pulling) await callback(message);
    };
    deliver().catch(report);
    await denials.check(pullSubject(connection, info)).catch(async (error: unknown) => {
      await pulling.close();
      throw error;
    });
    return pulling;
  });
  void onSilence(messages, () => ensure().catch(report));
  let hasLeft = false;
  // If this fails, the silence that follows has it tried again.
  if (stream.inMemory) void onReconnect(connection, () => void (hasLeft || ensure().catch(() => undefined)));
  const sweeper = connection.server.cluster
    ? new Sweeper(connection, { stream, consumer: name, ackWaitMs, asleep })
    : undefined;
  return async () => {
    hasLeft = true;
    sweeper?.stop();
    await messages.close();
  };
}

/** Silence is most often an election, but the consumer may also be gone. */
async function onSilence(messages: ConsumerMessages, repair: () => Promise<unknown>): Promise<void> {
  let repairing: Promise<unknown> | undefined;
  for await (const { type } of await messages.status()) {
    if (type !== ConsumerEvents.HeartbeatsMissed) continue;
    repairing ??= repair().finally(() => (repairing = undefined));
  }
}

/** Answers a message, unless the connection has closed, in which case it is delivered again anyway. */
export function reply(answer: () => void): void {
  try {
    answer();
  } catch {
    return;
  }
}
