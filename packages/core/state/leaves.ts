import { isObject } from "../values/plain.ts";

/** A value that can change, and keeps its data in internal slots, where a proxy would break native code. */
export type Leaf = Date | URL | ArrayBuffer | ArrayBufferView;

export const isLeaf = (value: unknown): value is Leaf =>
  isObject(value) &&
  (value instanceof Date || ArrayBuffer.isView(value) || value instanceof ArrayBuffer || value instanceof URL);

const bytesOf = (leaf: ArrayBuffer | ArrayBufferView): Buffer =>
  ArrayBuffer.isView(leaf) ? Buffer.from(leaf.buffer, leaf.byteOffset, leaf.byteLength) : Buffer.from(leaf);

/** What a leaf holds at one moment. */
export type Contents = number | string | Buffer;

export function contentsOf(leaf: Leaf): Contents {
  return leaf instanceof Date ? leaf.getTime() : leaf instanceof URL ? leaf.href : Buffer.from(bytesOf(leaf));
}

export function holds(leaf: Leaf, contents: Contents): boolean {
  if (leaf instanceof Date || leaf instanceof URL) return Object.is(contentsOf(leaf), contents);
  return bytesOf(leaf).equals(contents as Buffer);
}

export function putBack(leaf: Leaf, contents: Contents): void {
  if (leaf instanceof Date) leaf.setTime(contents as number);
  else if (leaf instanceof URL) leaf.href = contents as string;
  else (contents as Buffer).copy(bytesOf(leaf));
}
