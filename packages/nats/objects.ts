import { headers } from "nats";
import { type Blobs, digest, TroupeError } from "#core";
import { Bucket } from "./bucket.ts";
import type { Payload } from "./compare-and-set.ts";
import type { Connection } from "./connection.ts";
import type { Messages } from "./removing.ts";
import type { Stored } from "./stream-reader.ts";
import type { Layout } from "./streams.ts";

/** Names the object that holds a message's bytes, when they are too many for a message. */
export const OBJECT_HEADER = "Troupe-Object";

/** Runs' large values, and the bytes that are too many for a message. */
export class Objects implements Blobs {
  readonly #bucket: Bucket;

  constructor(
    private readonly connection: Connection,
    layout: Layout,
  ) {
    this.#bucket = new Bucket(connection, layout);
  }

  put(run: string, hash: string, bytes: Uint8Array): Promise<void> {
    return this.#bucket.write(`${run}/${hash}`, bytes);
  }

  get(run: string, hash: string): Promise<Uint8Array | undefined> {
    return this.#bucket.read(`${run}/${hash}`);
  }

  remove(run: string, hash: string): Promise<void> {
    return this.removeNamed(`${run}/${hash}`);
  }

  removeNamed(name: string, overwrite = false): Promise<void> {
    return this.#bucket.remove(name, overwrite);
  }

  /** Whether the namespace has ever stored an object. */
  exist(): Promise<boolean> {
    return this.#bucket.exists();
  }

  async list(run: string): Promise<string[]> {
    return (await this.#bucket.list(run)).map((name) => name.slice(run.length + 1));
  }

  /** A run's objects as they are now, in the order in which they must go. */
  remainsOf(run: string): Promise<Messages[]> {
    return this.#bucket.remainsOf(run);
  }

  /** The same for the one object that a message stands for, if any. */
  async behind({ headers: pointer }: Stored): Promise<Messages[]> {
    const name = pointer?.get(OBJECT_HEADER);
    return name ? this.#bucket.messagesOf(name) : [];
  }

  fits(bytes: Uint8Array): boolean {
    return bytes.length <= this.connection.largestPayload;
  }

  /** The bytes as a message, with an object standing in for them if need be. */
  async wrap(run: string, bytes: Uint8Array): Promise<Payload> {
    if (this.fits(bytes)) return { data: bytes };
    const hash = digest(bytes);
    await this.put(run, hash, bytes);
    const pointer = headers();
    pointer.set(OBJECT_HEADER, `${run}/${hash}`);
    return { data: new Uint8Array(), headers: pointer };
  }

  /** Undoes `wrap`. Gives nothing if the object is gone. */
  async tryUnwrap({ data, headers: pointer }: Payload): Promise<Uint8Array | undefined> {
    const name = pointer?.get(OBJECT_HEADER);
    return name ? this.#bucket.read(name) : data;
  }

  async unwrap(message: Stored): Promise<Uint8Array> {
    const bytes = await this.tryUnwrap(message);
    if (!bytes)
      throw new TroupeError("STORE_CORRUPT", `The object that holds a record of ${message.subject} is missing.`);
    return bytes;
  }
}
