import { createRequire } from "node:module";
import { crc32 } from "node:zlib";
import type * as Lmdb from "lmdb";
import { asBuffer, decodeRecord, hasChecksum, hasCode } from "#core";

/** The first part says what a row is. All share one tree, so that a commit touches few pages. */
export type Key = [kind: string, ...parts: (string | number)[]];

export interface Row {
  key: Key;
  value: Uint8Array;
}

/** Sorts after every number and every storage key. */
export const LAST = "\uffff";

const require = createRequire(import.meta.url);
/** Its types leave out this function. */
type Library = typeof Lmdb & { keyValueToBuffer(key: Key): Buffer };
let library: Library | undefined;

/** Its CommonJS build is one file, and loads in half the time. */
export const lmdb = (): Library => (library ??= require("lmdb") as Library);
export const lmdbPath = (): string => require.resolve("lmdb");

/** As LMDB stores it. Keys sort as these bytes do. */
export const bytesOfKey = (key: Key): Buffer => lmdb().keyValueToBuffer(key);

/**
 * A record's own checksum cannot show that its row's key was damaged, which would hide the row. So a stored record has
 * one more entry, `k`, with the CRC-32 of its key. The name is spelt in a long form that no user's value has.
 */
const KEY_SUM_MARK = 0xd9016bce;
export const KEY_SUM_BYTES = 8;
/** The first byte of a MessagePack map of up to 15 entries is 0x80 plus their number. */
const LARGEST_SHORT_MAP = 0x8f;

/** The length of a value as it is stored. */
export const storedLength = (value: Uint8Array): number =>
  value.length + ((value[0] ?? 0) < LARGEST_SHORT_MAP && hasChecksum(value) ? KEY_SUM_BYTES : 0);

/** Fills `stored`, which has the value's `storedLength`. */
export function writeWithKeySum(stored: Buffer, key: Uint8Array, value: Uint8Array): Buffer {
  stored.set(value);
  if (stored.length === value.length) return stored;
  stored[0] = (value[0] ?? 0) + 1;
  stored.writeUInt32BE(KEY_SUM_MARK, value.length);
  stored.writeUInt32BE(crc32(key), value.length + 4);
  return stored;
}

export function withKeySum(key: Uint8Array, value: Uint8Array): Uint8Array {
  const length = storedLength(value);
  return length === value.length ? value : writeWithKeySum(Buffer.allocUnsafe(length), key, value);
}

/** The key's checksum in a value that ends at `end`. Large values, and rows of format 1, have none. */
export const keySumBefore = (bytes: Buffer, end: number): number | undefined =>
  end >= KEY_SUM_BYTES && bytes.readUInt32BE(end - KEY_SUM_BYTES) === KEY_SUM_MARK
    ? bytes.readUInt32BE(end - 4)
    : undefined;

/** It changes `stored`, which must be a copy. Under a wrong key the entry stays, and the record then fails its checksum. */
export function withoutKeySum(key: Key, stored: Uint8Array): Uint8Array {
  const bytes = asBuffer(stored);
  const sum = keySumBefore(bytes, bytes.length);
  if (sum === undefined || sum !== crc32(bytesOfKey(key))) return stored;
  bytes[0] = (bytes[0] ?? 0) - 1;
  return bytes.subarray(0, -KEY_SUM_BYTES);
}

/** For a row whose damage must not stop every run. */
export function unlessDamaged<T extends object>(
  bytes: Uint8Array,
  what: string,
  field: keyof T & string,
): T | undefined {
  try {
    return decodeRecord<T>(bytes, what, field);
  } catch (error) {
    if (hasCode(error, "STORE_CORRUPT")) return undefined;
    throw error;
  }
}
