import type { BorderBus } from "#core";
import { NatsBus } from "./bus.ts";
import type { Connection } from "./connection.ts";
import type { Layout } from "./streams.ts";

const addressOf = (domain: string | undefined, subject: string) =>
  domain === undefined ? `all.${subject}` : `to.${domain}.${subject}`;

/**
 * The subjects are `SENDER.to.RECEIVER.…` and `SENDER.all.…`. A board's login may publish only under its own name, so a
 * subject tells who has sent it.
 */
export function borderBusOn(connection: Connection, { borderPrefix, domain: own = "_" }: Layout): BorderBus {
  const bus = new NatsBus(connection, borderPrefix);
  const senderIn = (subject: string) => subject.slice(borderPrefix.length + 1).split(".", 1)[0] ?? "";
  return {
    publish: (domain, subject, bytes) => bus.publish(`${own}.${addressOf(domain, subject)}`, bytes),
    subscribe: (domain, subject, receive) =>
      bus.subscribe(`*.${addressOf(domain, subject)}`, (bytes, whole) => receive(bytes, senderIn(whole))),
  };
}
