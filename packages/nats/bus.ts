import { headers, type Msg, nuid } from "nats";
import type { Bus, Cancel } from "#core";
import type { Connection } from "./connection.ts";

/** `id index count`, on each piece of a message that is larger than the server takes. */
const PART_HEADER = "Troupe-Part";
const PARTS_IN_FLIGHT = 8;
const UNFINISHED_MS = 60_000;

/** Nobody hears of a message that the bus loses, so a node that may not use it would only ever wait. */
export async function checkBus({ nats, denials }: Connection, prefix: string): Promise<void> {
  const subject = `${prefix}.=check`;
  nats.subscribe(subject, { callback: () => undefined }).unsubscribe();
  nats.publish(subject);
  await denials.check(subject);
}

/** Core NATS subjects. */
export class NatsBus implements Bus {
  constructor(
    private readonly connection: Connection,
    private readonly prefix: string,
    /** Another prefix, under which each message is published too. */
    private readonly alias?: string,
  ) {}

  publish(subject: string, bytes: Uint8Array): void {
    this.#publish(`${this.prefix}.${subject}`, bytes);
    if (this.alias !== undefined) this.#publish(`${this.alias}.${subject}`, bytes);
  }

  #publish(subject: string, bytes: Uint8Array): void {
    const { nats, largestPayload } = this.connection;
    if (nats.isClosed()) return;
    if (bytes.length <= largestPayload) nats.publish(subject, bytes);
    // Losing the connection midway loses the message, as it would a small one.
    else this.#publishInParts(subject, bytes).catch(() => undefined);
  }

  async #publishInParts(subject: string, bytes: Uint8Array): Promise<void> {
    const { nats, largestPayload } = this.connection;
    const [id, count] = [nuid.next(), Math.ceil(bytes.length / largestPayload)];
    for (let index = 0; index < count; index++) {
      const part = headers();
      part.set(PART_HEADER, `${id} ${index} ${count}`);
      nats.publish(subject, bytes.subarray(index * largestPayload, (index + 1) * largestPayload), { headers: part });
      if ((index + 1) % PARTS_IN_FLIGHT === 0) await nats.flush();
    }
  }

  subscribe(subject: string, receive: (bytes: Uint8Array, subject: string) => void): Cancel {
    const { nats } = this.connection;
    if (nats.isClosed()) return () => undefined;
    let unfinished: Map<string, Uint8Array[]> | undefined;

    const callback = (error: Error | null, message: Msg) => {
      if (error) return;
      const part = message.headers?.get(PART_HEADER);
      if (!part) return receive(message.data, message.subject);

      const [name, index, count] = part.split(" ");
      // Under a wildcard, one sender must not add to another's message.
      const id = `${message.subject} ${name}`;
      if (index === "0") {
        (unfinished ??= new Map()).set(id, []);
        setTimeout(() => unfinished?.delete(id), UNFINISHED_MS).unref();
      }
      const parts = unfinished?.get(id);
      if (parts?.length !== Number(index) || parts.push(message.data) < Number(count)) return;
      unfinished?.delete(id);
      receive(Buffer.concat(parts), message.subject);
    };
    const subscription = nats.subscribe(`${this.prefix}.${subject}`, { callback });
    return () => subscription.unsubscribe();
  }
}
