import { Packr, Unpackr } from "msgpackr";
import { beginWork, countWork, endWork } from "./long-work.ts";
import { isObject } from "./plain.ts";
import { fromPortable, type Limits, TAG, toPortable, tooLarge } from "./portable.ts";

export const VALUE_LIMITS: Limits = { bytes: 128 * 2 ** 20, depth: 256, containers: 10_000_000 };

/** For the kernel's own records, which gather many values that were each checked when written. */
export const NO_LIMITS: Limits = { bytes: Infinity, depth: Infinity, containers: Infinity };

/** A value too large to carry around. It lies in the object store, under the run that wrote it. */
export interface BlobRef {
  run: string;
  /** The content's hash, and after a dot whatever keeps it from sharing an object that pruning may be about to remove. */
  hash: string;
  /** For a value with files in it: the objects that make it up, in order. There is then none under `hash`. */
  pieces?: string[];
}

/**
 * A user's value as the kernel carries it: encoded, so that no handler can change another's copy.
 * A list stands for the array of its items, and lets a join gather values without decoding them.
 */
export type Packed = Uint8Array | BlobRef | Packed[];

const packr = new Packr({ useRecords: false, variableMapSize: true, mapsAsObjects: true, copyBuffers: true });
const viewer = new Unpackr({ useRecords: false, mapsAsObjects: true });
const TAG_BYTES = Buffer.from(TAG);
/** msgpackr makes a view of each new buffer, which takes longer than copying a small one here. */
const scratch = Buffer.allocUnsafeSlow(1024);
const KEPT_BUFFER_BYTES = 2 ** 20;

/** The same memory, with Buffer's methods. */
export const asBuffer = (bytes: Uint8Array): Buffer =>
  Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);

/** Plain MessagePack, for data that is known to be portable. */
export function encode(portable: unknown): Buffer {
  const bytes = packr.pack(portable);
  // msgpackr would otherwise keep its largest buffer for good.
  if (bytes.length > KEPT_BUFFER_BYTES) packr.useBuffer(Buffer.allocUnsafeSlow(8192));
  return bytes;
}

export function decode(bytes: Uint8Array): unknown {
  beginWork();
  try {
    countWork(bytes.length);
    if (bytes.length > scratch.length) return packr.unpack(asBuffer(bytes));
    scratch.set(bytes);
    return packr.unpack(scratch, bytes.length);
  } finally {
    endWork();
  }
}

/** For bytes that nobody else has: the binary fields of the result share their memory. */
export const decodeInPlace = (bytes: Uint8Array): unknown => viewer.unpack(asBuffer(bytes));

/** Encodes a value so that it comes back the same, or refuses it. `what` names it in the error. */
export function pack(value: unknown, what: string, limits = VALUE_LIMITS): Uint8Array {
  beginWork();
  try {
    const bytes = encode(toPortable(value, what, limits));
    if (bytes.length > limits.bytes) throw tooLarge(what, limits);
    return bytes;
  } finally {
    endWork();
  }
}

/** For a few bytes, looking for the tag's first is quicker than Buffer's search. */
const mayBeTagged = (bytes: Uint8Array) =>
  bytes.length < 64
    ? Uint8Array.prototype.includes.call(bytes, TAG_BYTES[0] as number)
    : asBuffer(bytes).includes(TAG_BYTES);

/** Gives a fresh copy of the value. Blobs must have been loaded. */
export function unpack(packed: Packed): unknown {
  if (Array.isArray(packed)) return packed.map(unpack);
  if (!(packed instanceof Uint8Array)) throw new Error(`The large value ${packed.hash} was not loaded.`);
  beginWork();
  try {
    const portable = decode(packed);
    return isObject(portable) && mayBeTagged(packed) ? fromPortable(portable) : portable;
  } finally {
    endWork();
  }
}

export const copyOf = <T>(value: T, what: string): T => unpack(pack(value, what, NO_LIMITS)) as T;

export const PACKED_UNDEFINED: Uint8Array = Buffer.from(encode(undefined));
