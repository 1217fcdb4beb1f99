import { asBuffer } from "./codec.ts";

/** Bytes told in terms of earlier ones: each part is new, or a stretch of the base. */
export type Delta = (Uint8Array | [from: number, length: number])[];

const PROBE_BYTES = 24;
const SHORTEST_MATCH = 48;
/** A search may read all of the base, so this keeps the cost linear. */
const MOST_SEARCHES = 64;
const BLOCK_BYTES = 1024;
const MOST_PIECES = 64;

function commonLength(base: Buffer, from: number, next: Buffer, at: number): number {
  const most = Math.min(base.length - from, next.length - at);
  let length = 0;
  for (let end = BLOCK_BYTES; end <= most; end += BLOCK_BYTES) {
    if (base.compare(next, at + length, at + end, from + length, from + end) !== 0) break;
    length = end;
  }
  while (length < most && base[from + length] === next[at + length]) length++;
  return length;
}

/** Made for a list that grows at its end and may lose its start, which takes a few searches and one comparison. */
export function deltaOf(earlier: Uint8Array, later: Uint8Array): Delta {
  const [base, next] = [asBuffer(earlier), asBuffer(later)];
  const delta: Delta = [];
  /** How much of `next` is told, and where in the base the last match ended. */
  let [told, reached] = [0, 0];
  // A copy, since a view would keep all of `next` in memory.
  const tellUpTo = (end: number) => end > told && delta.push(Buffer.from(next.subarray(told, end)));

  let [probeAt, stride] = [0, PROBE_BYTES];
  for (let left = MOST_SEARCHES; left > 0 && reached < base.length && probeAt + PROBE_BYTES <= next.length; left--) {
    const probe = next.subarray(probeAt, probeAt + PROBE_BYTES);
    let [from, at] = [base.indexOf(probe, reached), probeAt];
    if (from < 0) from = base.subarray(0, reached).indexOf(probe);
    for (; from > 0 && at > told && base[from - 1] === next[at - 1]; at--) from--;
    const length = from < 0 ? 0 : commonLength(base, from, next, at);
    if (length < SHORTEST_MATCH) {
      [probeAt, stride] = [probeAt + stride, Math.ceil(stride * 1.5)];
      continue;
    }
    tellUpTo(at);
    delta.push([from, length]);
    [told, reached, probeAt, stride] = [at + length, from + length, at + length, PROBE_BYTES];
  }
  tellUpTo(next.length);
  return delta;
}

function* stretchOf(pieces: readonly Uint8Array[], from: number, length: number): Generator<Uint8Array> {
  let start = 0;
  for (const piece of pieces) {
    const [first, end] = [Math.max(from - start, 0), Math.min(from + length - start, piece.length)];
    if (first < end) yield end - first === piece.length ? piece : piece.subarray(first, end);
    start += piece.length;
  }
}

/** The base and the result are lists of pieces, so that reading a journal does not copy all the bytes at each entry. */
export function applyDelta(base: readonly Uint8Array[], delta: Delta): Uint8Array[] {
  const pieces = delta.flatMap((part) => (Array.isArray(part) ? [...stretchOf(base, ...part)] : [part]));
  return pieces.length > MOST_PIECES ? [Buffer.concat(pieces)] : pieces;
}
