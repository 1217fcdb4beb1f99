import { createHash } from "node:crypto";
import { pipeline, Readable } from "node:stream";
import { constants, createGunzip, createGzip } from "node:zlib";
import { decodeRecord, encodeRecord, hasCode, TroupeError } from "#core";
import { isItem, type Item } from "./items.ts";

/**
 * A backup's file is a line that names the format, and then gzipped frames. A frame is a record, after its length and
 * that length's complement. Each holds an item, but for the last, which holds the SHA-256 of the records before it.
 */
const HEADING = Buffer.from("Troupe backup\n");
const HEADER_BYTES = 8;
const CHUNK_BYTES = 64 * 1024;

interface Sum {
  kind: "sum";
  sha256: string;
}

export const refused = (why: string, cause?: unknown): TroupeError =>
  new TroupeError("INVALID_BACKUP", `Nothing was restored: ${why}.`, { cause });

const cut = (cause?: unknown) => refused("the file is cut short", cause);
const damaged = (cause?: unknown) => refused("the file is damaged", cause);

/** An error on either side comes out where the result is read. */
const through = (chunks: AsyncIterable<Uint8Array>, transform: NodeJS.ReadWriteStream) =>
  pipeline(Readable.from(chunks, { objectMode: false }), transform, () => undefined) as AsyncIterable<Buffer>;

async function* framesOf(items: AsyncIterable<Item>): AsyncGenerator<Buffer> {
  const hash = createHash("sha256");
  const parts: Uint8Array[] = [];
  let size = 0;
  const add = (record: Uint8Array) => {
    const header = Buffer.alloc(HEADER_BYTES);
    header.writeUInt32BE(~record.length >>> 0, header.writeUInt32BE(record.length));
    parts.push(header, record);
    size += record.length;
  };
  for await (const item of items) {
    const record = encodeRecord(item);
    hash.update(record);
    add(record);
    if (size < CHUNK_BYTES) continue;
    size = 0;
    yield Buffer.concat(parts.splice(0));
  }
  add(encodeRecord<Sum>({ kind: "sum", sha256: hash.digest("hex") }));
  yield Buffer.concat(parts);
}

export async function* encodeBackup(items: AsyncIterable<Item>): AsyncGenerator<Uint8Array> {
  const frames = framesOf(items);
  try {
    // Nothing is written for a backup that cannot begin.
    const first = await frames.next();
    yield HEADING;
    const all = async function* () {
      if (!first.done) yield first.value;
      yield* frames;
    };
    yield* through(all(), createGzip({ level: constants.Z_BEST_SPEED, chunkSize: CHUNK_BYTES }));
  } finally {
    // The stream does not wait for its source to let go of the store.
    await frames.return(undefined);
  }
}

async function* afterHeading(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  let matched = 0;
  for await (const chunk of chunks) {
    const part = chunk.subarray(0, HEADING.length - matched);
    if (!HEADING.subarray(matched, (matched += part.length)).equals(part))
      throw refused("the file is no backup of Troupe's");
    yield chunk.subarray(part.length);
  }
  if (matched === 0) throw refused("the file is empty");
}

async function* recordsIn(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let [parts, size, needed] = [[] as Buffer[], 0, HEADER_BYTES];
  for await (const chunk of chunks) {
    parts.push(chunk);
    if ((size += chunk.length) < needed) continue;
    let rest = Buffer.concat(parts);
    for (needed = HEADER_BYTES; rest.length >= needed; needed = HEADER_BYTES) {
      const length = rest.readUInt32BE(0);
      if (rest.readUInt32BE(4) !== ~length >>> 0) throw damaged();
      if (rest.length < (needed += length)) break;
      yield rest.subarray(HEADER_BYTES, needed);
      rest = rest.subarray(needed);
    }
    [parts, size] = [[rest], rest.length];
  }
  if (size > 0) throw cut();
}

/** The items are sound only if it comes to its end without throwing. */
export async function* decodeBackup(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Item> {
  const hash = createHash("sha256");
  let isSummed = false;
  try {
    for await (const bytes of recordsIn(through(afterHeading(chunks), createGunzip({ chunkSize: CHUNK_BYTES })))) {
      const record = decodeRecord<Item | Sum>(bytes, "The backup", "kind");
      if (isSummed || !(record.kind === "sum" ? record.sha256 === hash.digest("hex") : isItem(record))) throw damaged();
      isSummed = record.kind === "sum";
      if (record.kind === "sum") continue;
      hash.update(bytes);
      yield record;
    }
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "Z_BUF_ERROR") throw cut(error);
    throw code?.startsWith("Z_") || hasCode(error, "STORE_CORRUPT") ? damaged(error) : error;
  }
  if (!isSummed) throw cut();
}
