import { DeliverPolicy } from "nats";
import { type BoardReports, storageKey } from "#core";
import { borderBusOn } from "./border-bus.ts";
import type { Connection } from "./connection.ts";
import { guarded } from "./errors.ts";
import { StreamReader } from "./stream-reader.ts";
import { ensureStream, infoOf, lastToken, type Layout, purge } from "./streams.ts";

const ROLL_CALL = "roll-call";

/** A board publishes on a subject of its own, which only the hub's stream listens to. So no other board hears it. */
export function reportsOn(connection: Connection, layout: Layout): BoardReports {
  const { fleet: stream, domain = "" } = layout;
  const reader = new StreamReader(connection, stream, false);
  const border = borderBusOn(connection, layout);
  const subjectOf = (board: string) => `${stream.prefix}.${storageKey(board)}`;

  return {
    send(bytes) {
      if (!connection.nats.isClosed()) connection.nats.publish(subjectOf(domain), bytes);
    },

    onRollCall: (listener) => border.subscribe(undefined, ROLL_CALL, listener),

    async collect() {
      await guarded(ensureStream(connection, layout, "fleet"));
      border.publish(undefined, ROLL_CALL, new Uint8Array());
    },

    async describe() {
      const info = await infoOf(connection, stream.name);
      const { messages: boards = 0, last_seq: end = 0 } = info?.state ?? {};
      // Servers before 2.10 do not tell their time.
      return { boards, end, now: info?.ts ? Date.parse(info.ts) : Date.now() };
    },

    async *read(after) {
      const filter = {
        filter_subject: `${stream.prefix}.*`,
        deliver_policy: DeliverPolicy.StartSequence,
        opt_start_seq: after + 1,
      };
      for await (const { subject, seq, time, data } of reader.scan(filter))
        yield { sender: lastToken(subject), position: seq, at: time, bytes: data };
    },

    async remove(board) {
      if (await infoOf(connection, stream.name)) await purge(connection, stream, subjectOf(board));
    },
  };
}
