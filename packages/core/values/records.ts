import { crc32 } from "node:zlib";
import { messageOf, TroupeError } from "../errors.ts";
import { decode, encode } from "./codec.ts";
import { isPlain } from "./plain.ts";

/** Raised whenever an older release could misread a record, or fold a journal to another state. */
export const FORMAT_VERSION = 2;

const SUM_BYTES = 4;
/** So large that MessagePack gives it all four bytes, which the checksum then replaces. */
const SUM_PLACEHOLDER = 0xffffffff;
/** The CRC-32 of any bytes that end in their own CRC-32, least significant byte first. */
const SOUND = 0x2144df1c;
/** The key `crc`, and the mark of a 32-bit number. */
const SUM_KEY = [0xa3, 0x63, 0x72, 0x63, 0xce];

export function checkFormatVersion(version: number, what: string): void {
  if (version <= FORMAT_VERSION) return;
  throw new TroupeError(
    "STORE_TOO_NEW",
    `${what} was written by a newer Troupe, in format ${version}; this one reads up to format ${FORMAT_VERSION}. Upgrade Troupe.`,
  );
}

/**
 * Everything that is stored or sent is a MessagePack map. Its first key, `v`, is the format version. Its last, `crc`,
 * ends the record with the CRC-32 of all the bytes before those four.
 */
export function encodeRecord<T extends object>(record: T): Uint8Array {
  const fields = { v: FORMAT_VERSION, ...record, crc: SUM_PLACEHOLDER };
  // A record that was read from an older store brings its own `v`.
  fields.v = FORMAT_VERSION;
  const bytes = encode(fields);
  const end = bytes.length - SUM_BYTES;
  bytes.writeUInt32LE(crc32(new Uint8Array(bytes.buffer, bytes.byteOffset, end)), end);
  return bytes;
}

/** The version that a record's first bytes state, or 0. They are read by hand, since decoding damaged bytes is not safe. */
function statedVersion(bytes: Uint8Array): number {
  // A map of 16 keys or more has a longer header.
  const at = bytes[0] === 0xde ? 3 : 1;
  return bytes[at] === 0xa1 && bytes[at + 1] === 0x76 ? (bytes[at + 2] ?? 0) : 0;
}

const endsInSum = (bytes: Uint8Array) =>
  SUM_KEY.every((byte, index) => bytes[bytes.length - SUM_BYTES - SUM_KEY.length + index] === byte);

/** Whether the bytes have the outline of a record with a checksum. It does not test the checksum. */
export const hasChecksum = (bytes: Uint8Array): boolean => statedVersion(bytes) > 1 && endsInSum(bytes);

const corrupt = (what: string, why: string) => new TroupeError("STORE_CORRUPT", `${what} cannot be read: ${why}.`);
const MISMATCH = "it is damaged, and does not match its checksum";

/** Reads a record back. `field` is one that a record of this kind always has. */
export function decodeRecord<T extends object>(
  bytes: Uint8Array,
  what: string,
  field: keyof T & string,
  read = decode,
): T {
  const version = statedVersion(bytes);
  if (version === 0) throw corrupt(what, "it has no format version");
  // Format 1 has no checksum, and a later format may have another kind.
  const isChecked = version > 1 && (version <= FORMAT_VERSION || endsInSum(bytes));
  if (isChecked && crc32(bytes) !== SOUND) throw corrupt(what, MISMATCH);

  let record: unknown;
  try {
    record = read(bytes);
  } catch (error) {
    throw corrupt(what, messageOf(error).slice(0, 100));
  }
  if (!isPlain(record) || record.v !== version) throw corrupt(what, "it has no format version");
  // Damage to `v` must not pass a record off as one that needs no checksum.
  if (!isChecked && "crc" in record) throw corrupt(what, MISMATCH);
  checkFormatVersion(version, what);
  if (!(field in record)) throw corrupt(what, `it has no "${field}"`);
  delete record.crc;
  return record as T;
}
