import { AckPolicy, ConsumerEvents, type ConsumerInfo, type ConsumerMessages, type JsMsg, nanos } from "nats";
import type { Connection } from "./connection.ts";
import { apiCodeOf, NO_CONSUMER } from "./errors.ts";
import { retryDuringElection } from "./retry.ts";
import { batchFor, pullSubject } from "./stream-reader.ts";
import type { Stream } from "./streams.ts";
import { Sweeper, type SweptQueue } from "./sweeper.ts";

/** A frozen process goes on being sent messages until its request lapses. */
const PULL_MS = 2000;
const BATCH = 100;

/** Joins the durable consumer `name`, which takes the stream's subjects under `name`. Gives a function that leaves it.
 * While a promise that `callback` gave is pending, no more messages are asked for. */
export async function joinQueue(
  connection: Connection,
  stream: Stream,
  name: string,
  ackWaitMs: number,
  callback: (message: JsMsg) => Promise<void> | void,
  asleep: SweptQueue["asleep"] = () => false,
): Promise<() => Promise<void>> {
  const { manager, jetstream, denials, deletions, report } = connection;
  const findOrAdd = (): Promise<ConsumerInfo> =>
    manager.consumers.info(stream.name, name).catch((error: unknown) => {
      if (apiCodeOf(error) !== NO_CONSUMER) throw error;
      return manager.consumers.add(stream.name, {
        durable_name: name,
        filter_subject: `${stream.prefix}.${name}.>`,
        ack_policy: AckPolicy.Explicit,
        ack_wait: nanos(ackWaitMs),
        // Tickets and sleeping timers stay unacknowledged for as long as they matter.
        max_ack_pending: -1,
        max_deliver: -1,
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
  const sweeper = connection.server.cluster
    ? new Sweeper(connection, { stream, consumer: name, ackWaitMs, asleep })
    : undefined;
  return async () => {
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
