import { messageOf, TroupeError } from "../errors.ts";
import { decode, encode } from "./codec.ts";
import { isPlain } from "./plain.ts";

/** Raised whenever an older release could misread a record, or fold a journal to another state. */
export const FORMAT_VERSION = 1;

export function checkFormatVersion(version: number, what: string): void {
  if (version <= FORMAT_VERSION) return;
  throw new TroupeError(
    "STORE_TOO_NEW",
    `${what} was written by a newer Troupe, in format ${version}; this one reads up to format ${FORMAT_VERSION}. Upgrade Troupe.`,
  );
}

/** Everything that is stored or sent is a MessagePack map whose `v` is the format version. */
export function encodeRecord<T extends object>(record: T): Uint8Array {
  return encode({ v: FORMAT_VERSION, ...record });
}

/** Reads a record back. `field` is one that a record of this kind always has. */
export function decodeRecord<T extends object>(bytes: Uint8Array, what: string, field: keyof T & string): T {
  const corrupt = (why: string) => new TroupeError("STORE_CORRUPT", `${what} cannot be read: ${why}.`);
  let record: unknown;
  try {
    record = decode(bytes);
  } catch (error) {
    throw corrupt(messageOf(error).slice(0, 100));
  }
  if (!isPlain(record) || typeof record.v !== "number") throw corrupt("it has no format version");
  checkFormatVersion(record.v, what);
  if (!(field in record)) throw corrupt(`it has no "${field}"`);
  return record as T;
}
