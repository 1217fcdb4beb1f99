import { headers, type MsgHdrs, type ObjectStore, StorageType } from "nats";
import { type Blobs, digest, TroupeError } from "#core";
import type { Connection } from "./connection.ts";
import { apiCodeOf, guarded, NO_STREAM, storeError } from "./errors.ts";
import { type Stored, StreamReader } from "./stream-reader.ts";
import type { Layout } from "./streams.ts";

/** Names the object that holds a message's bytes, when they are too many for a message. */
export const OBJECT_HEADER = "Troupe-Object";

export interface Payload {
  data: Uint8Array;
  headers?: MsgHdrs;
}

/** The JetStream object store. Names start with their run, so that a run's objects can be found together. */
export class Objects implements Blobs {
  #store: Promise<ObjectStore> | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly layout: Layout,
  ) {}

  #open(): Promise<ObjectStore> {
    const { bucket, replicas } = this.layout;
    this.#store ??= this.connection.jetstream.views.os(bucket, { storage: StorageType.File, replicas });
    return this.#store.catch((error: unknown) => {
      this.#store = undefined;
      throw error;
    });
  }

  put(run: string, hash: string, bytes: Uint8Array): Promise<void> {
    return guarded(this.#write(`${run}/${hash}`, bytes));
  }

  get(run: string, hash: string): Promise<Uint8Array | undefined> {
    return guarded(this.#read(`${run}/${hash}`));
  }

  async #write(name: string, bytes: Uint8Array): Promise<void> {
    const store = await this.#open();
    const existing = await store.info(name);
    if (existing && !existing.deleted) return;
    const chunk = Math.min(this.connection.largestPayload, 512 * 1024);
    let sent = 0;
    const source = new ReadableStream<Uint8Array>({
      pull: (stream) => (sent < bytes.length ? stream.enqueue(bytes.subarray(sent, (sent += chunk))) : stream.close()),
    });
    await store.put({ name, options: { max_chunk_size: chunk } }, source);
  }

  /** Chunk by chunk: the client's own `get` needs a consumer, and waits for ever on an object that is removed meanwhile. */
  async #read(name: string): Promise<Uint8Array | undefined> {
    const { bucket, replicas } = this.layout;
    const info = await (await this.#open()).info(name);
    if (!info || info.deleted) return undefined;
    const reader = new StreamReader(this.connection, { name: `OBJ_${bucket}`, prefix: `$O.${bucket}` }, replicas === 1);
    const chunks: Uint8Array[] = [];
    for await (const { data } of reader.follow(`$O.${bucket}.C.${info.nuid}`, 0)) chunks.push(data);
    const bytes = Buffer.concat(chunks);
    // Two processes that store one value at once replace each other's chunks.
    if (bytes.length !== info.size) throw new Error(`the object ${name} changed while it was read`);
    return bytes;
  }

  remove(run: string, hash: string): Promise<void> {
    return this.removeNamed(`${run}/${hash}`);
  }

  /** The client's own `delete` leaves a marker behind for good. */
  async removeNamed(name: string): Promise<void> {
    const { bucket } = this.layout;
    const info = await guarded(this.#open().then((store) => store.info(name)));
    if (!info) return;
    const encoded = Buffer.from(name).toString("base64").replaceAll("+", "-").replaceAll("/", "_");
    for (const filter of [`$O.${bucket}.C.${info.nuid}`, `$O.${bucket}.M.${encoded}`]) {
      await guarded(this.connection.manager.streams.purge(`OBJ_${bucket}`, { filter }));
    }
  }

  /** Whether the namespace has ever stored an object. */
  async exist(): Promise<boolean> {
    if (this.#store) return true;
    return this.connection.manager.streams.info(`OBJ_${this.layout.bucket}`).then(
      () => true,
      (error: unknown) => (apiCodeOf(error) === NO_STREAM ? false : Promise.reject(storeError(error))),
    );
  }

  async clear(runs: ReadonlySet<string>): Promise<void> {
    if (!(await this.exist())) return;
    for (const { name } of await guarded(this.#open().then((store) => store.list()))) {
      if (runs.has(name.slice(0, name.indexOf("/")))) await this.removeNamed(name);
    }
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
    return name ? guarded(this.#read(name)) : data;
  }

  async unwrap(message: Stored): Promise<Uint8Array> {
    const bytes = await this.tryUnwrap(message);
    if (!bytes)
      throw new TroupeError("STORE_CORRUPT", `The object that holds a record of ${message.subject} is missing.`);
    return bytes;
  }
}
