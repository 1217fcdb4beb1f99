import { createHash } from "node:crypto";
import { nuid } from "nats";
import { ensure, isLasting, isObject, TroupeError } from "#core";
import { publishAfter } from "./compare-and-set.ts";
import type { Connection } from "./connection.ts";
import { guarded, storeError } from "./errors.ts";
import { inParallel } from "./parallel.ts";
import { type Messages, removeAll } from "./removing.ts";
import { outOfDate, StreamReader } from "./stream-reader.ts";
import { ensureBucket, formatOf, infoOf, lastToken, type Layout, purge, type Stream, subjectsOf } from "./streams.ts";

const CHUNK_BYTES = 512 * 1024;
const CHUNKS_IN_FLIGHT = 4;
/** From this format on, the subjects of an object's chunks name its run. */
const INDEXED_FORMAT = 2;

/** The object store keeps the padding that `base64url` would drop. */
const urlSafe = (bytes: Buffer) => bytes.toString("base64").replaceAll("+", "-").replaceAll("/", "_");
const toToken = (text: string) => urlSafe(Buffer.from(text));
const fromToken = (token: string) => Buffer.from(token, "base64url").toString();
const runOf = (name: string) => name.slice(0, name.indexOf("/"));

interface ObjectInfo {
  /** What the subject of its chunks ends with. */
  id: string;
  size: number;
  seq: number;
}

/**
 * A JetStream object store, in its standard layout, whose objects are named `run/hash`. The client's own is not used:
 * its `put` sends all chunks at once and hashes them in JavaScript, which outlasts a lease; its `get` waits for ever
 * on an object that is removed meanwhile; its `delete` leaves a marker; and its `list` reads the whole bucket, and
 * needs the right to answer flow control.
 */
export class Bucket {
  readonly #stream: Stream;
  readonly #reader: StreamReader;
  #exists: boolean;
  #unindexed: Promise<Map<string, string[]>> | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly layout: Layout,
  ) {
    this.#stream = { name: `OBJ_${layout.bucket}`, prefix: `$O.${layout.bucket}` };
    this.#reader = new StreamReader(connection, this.#stream, layout.replicas === 1);
    // With one replica it is created by its first object.
    this.#exists = layout.replicas > 1;
  }

  async exists(): Promise<boolean> {
    if (!this.#exists && (await infoOf(this.connection, this.#stream.name))) this.#exists = true;
    return this.#exists;
  }

  #chunkSubject(id: string): string {
    return `${this.#stream.prefix}.C.${id}`;
  }

  #infoSubject(name: string): string {
    return `${this.#stream.prefix}.M.${toToken(name)}`;
  }

  #purge(subjects: string, before?: number): Promise<void> {
    return purge(this.connection, this.#stream, subjects, before);
  }

  async #info(name: string, read: "last" | "surely" = "last"): Promise<ObjectInfo | undefined> {
    const message = (await this.exists()) && (await this.#reader[read](this.#infoSubject(name)));
    if (!message) return undefined;
    const { nuid: id, size, deleted } = parseInfo(message.data);
    if (deleted === true) return undefined;
    if (typeof id !== "string" || typeof size !== "number") throw damaged(name);
    return { id, size, seq: message.seq };
  }

  /** Does nothing if there is one already. */
  async write(name: string, bytes: Uint8Array): Promise<void> {
    const { connection, layout } = this;
    if (!this.#exists) await guarded(ensureBucket(connection, layout));
    this.#exists = true;
    if (await this.#info(name)) return;

    const id = `${toToken(runOf(name))}.${toToken(name.slice(name.indexOf("/") + 1))}.${nuid.next()}`;
    const size = Math.min(connection.largestPayload, CHUNK_BYTES);
    // Even an empty object has a chunk, by which it is listed.
    const [chunks, hash] = [Math.max(1, Math.ceil(bytes.length / size)), createHash("sha256")];
    for (let first = 0; first < chunks; first += CHUNKS_IN_FLIGHT) {
      const parts = Array.from({ length: Math.min(CHUNKS_IN_FLIGHT, chunks - first) }, (_, offset) =>
        bytes.subarray((first + offset) * size, (first + offset + 1) * size),
      );
      for (const part of parts) hash.update(part);
      const sent = await Promise.allSettled(
        parts.map((part) => connection.publisher.publish(this.#chunkSubject(id), part)),
      );
      const failed = sent.find((outcome) => outcome.status === "rejected");
      if (!failed) continue;
      await this.#purge(this.#chunkSubject(id)).catch(() => undefined);
      throw storeError(failed.reason);
    }

    const facts = {
      name,
      bucket: layout.bucket,
      nuid: id,
      size: bytes.length,
      chunks,
      mtime: new Date().toISOString(),
    };
    const info = { ...facts, digest: `SHA-256=${urlSafe(hash.digest())}`, options: { max_chunk_size: size } };
    const data = Buffer.from(JSON.stringify(info));
    const stored = await publishAfter(connection, this.#infoSubject(name), 0, { data }).catch(
      async (error: unknown) => {
        // After an outage it may be stored all the same, so only a refusal frees its chunks.
        if (isLasting(error)) await this.#purge(this.#chunkSubject(id)).catch(() => undefined);
        throw error;
      },
    );
    // Another process has stored the same value meanwhile.
    if (stored === undefined) await this.#purge(this.#chunkSubject(id));
  }

  async read(name: string): Promise<Uint8Array | undefined> {
    const info = await this.#info(name, "surely");
    if (!info) return undefined;
    const chunks: Uint8Array[] = [];
    for await (const { data } of this.#reader.follow(this.#chunkSubject(info.id), 0)) chunks.push(data);
    const bytes = Buffer.concat(chunks);
    if (bytes.length === info.size) return bytes;
    // Chunks are removed after their object's description, so one that still stands has lost some.
    if ((await this.#info(name))?.seq !== info.seq) return this.read(name);
    const isLost = await this.#reader.hasExactly(this.#chunkSubject(info.id), chunks.length);
    throw isLost ? damaged(name) : outOfDate(this.#stream);
  }

  /** Its description, and then its chunks. */
  async messagesOf(name: string): Promise<Messages[]> {
    const info = await this.#info(name);
    const subjects = info ? [this.#infoSubject(name), this.#chunkSubject(info.id)] : [];
    return subjects.map((subject) => ({ stream: this.#stream, subject, before: (info?.seq ?? 0) + 1 }));
  }

  async remove(name: string, overwrite: boolean): Promise<void> {
    await removeAll(this.connection, await this.messagesOf(name), overwrite);
  }

  /** The names of a run's objects. */
  async list(run: string): Promise<string[]> {
    if (!(await this.exists())) return [];
    const names: string[] = [];
    const candidates = new Set([...(await this.#indexedNames(run)), ...(await this.#unindexedNames(run))]);
    for (const name of candidates) if (await this.#info(name)) names.push(name);
    return names;
  }

  /** The messages of a run's objects, with any chunks that an interrupted write of one has left. */
  async remainsOf(run: string): Promise<Messages[]> {
    if (!(await this.exists())) return [];
    const indexed = new Set(await this.#indexedNames(run));
    const found: Messages[][] = [];
    const find = async (name: string) => void found.push(await this.messagesOf(name));
    await inParallel([...indexed, ...(await this.#unindexedNames(run))], find);
    const subject = this.#chunkSubject(`${toToken(run)}.>`);
    const last = indexed.size > 0 && (await this.#reader.last(subject));
    return [...found.flat(), ...(last ? [{ stream: this.#stream, subject, before: last.seq + 1 }] : [])];
  }

  async #indexedNames(run: string): Promise<string[]> {
    const subjects = await subjectsOf(this.connection, this.#stream, this.#chunkSubject(`${toToken(run)}.>`));
    return subjects.map((subject) => `${run}/${fromToken(subject.split(".").at(-2) ?? "")}`);
  }

  /** What format 1 stored can only be found among all names. No more such objects come, so those are read once. */
  async #unindexedNames(run: string): Promise<string[]> {
    this.#unindexed ??= this.#readAllNames().catch((error: unknown) => {
      this.#unindexed = undefined;
      throw error;
    });
    return (await this.#unindexed).get(run) ?? [];
  }

  async #readAllNames(): Promise<Map<string, string[]>> {
    const byRun = new Map<string, string[]>();
    const info = await infoOf(this.connection, this.#stream.name);
    if (info && formatOf(info.config) >= INDEXED_FORMAT) return byRun;
    for (const subject of await subjectsOf(this.connection, this.#stream, `${this.#stream.prefix}.M.*`)) {
      const name = fromToken(lastToken(subject));
      ensure(byRun, runOf(name), () => []).push(name);
    }
    return byRun;
  }
}

const damaged = (name: string) => new TroupeError("STORE_CORRUPT", `The object ${name} is damaged.`);

function parseInfo(data: Uint8Array): Record<string, unknown> {
  try {
    const info: unknown = JSON.parse(Buffer.from(data).toString());
    return isObject(info) ? { ...info } : {};
  } catch {
    return {};
  }
}
