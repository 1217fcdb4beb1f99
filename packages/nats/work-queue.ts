import { AckPolicy, type JsMsg, nanos } from "nats";
import type { Connection } from "./connection.ts";
import { guarded } from "./errors.ts";
import type { Stream } from "./streams.ts";

/** A frozen process goes on being sent messages until its request lapses. */
const PULL_MS = 2000;

/** Joins the durable consumer `name`, which takes the stream's subjects under `name`. Gives a function that leaves it. */
export async function joinQueue(
  { manager, jetstream }: Connection,
  stream: Stream,
  name: string,
  ackWaitMs: number,
  callback: (message: JsMsg) => void,
): Promise<() => Promise<void>> {
  const existing = await manager.consumers.info(stream.name, name).catch(() => undefined);
  const info =
    existing ??
    (await guarded(
      manager.consumers.add(stream.name, {
        durable_name: name,
        filter_subject: `${stream.prefix}.${name}.>`,
        ack_policy: AckPolicy.Explicit,
        ack_wait: nanos(ackWaitMs),
        // Tickets and sleeping timers stay unacknowledged for as long as they matter.
        max_ack_pending: -1,
        max_deliver: -1,
      }),
    ));
  const consumer = jetstream.consumers.getPullConsumerFor(info);
  const messages = await guarded(consumer.consume({ callback, expires: PULL_MS, idle_heartbeat: PULL_MS / 2 }));
  return async () => void (await messages.close());
}

/** Answers a message, unless the connection has closed, in which case it is delivered again anyway. */
export function reply(answer: () => void): void {
  try {
    answer();
  } catch {
    return;
  }
}
